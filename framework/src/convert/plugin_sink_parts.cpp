#include "convert/plugin_sink_parts.hpp"

namespace zt {

SinkParts::CountedPart::CountedPart(const TensorInfo& owner, const zt_part& uncounted)
    : tensor(owner), source(*uncounted.reader), reader(source), part(uncounted) {
  reader.self = this;
  reader.read = [](void* self, std::uint64_t offset, void* buffer, std::size_t length) {
    CountedPart& counted = *static_cast<CountedPart*>(self);
    zt_error* error = counted.source.read(counted.source.self, offset, buffer, length);
    counted.consumed_bytes += error == nullptr ? length : 0;
    return error;
  };
  part.reader = &reader;
}

SinkParts::SinkParts(std::span<const TensorInfo> tensors) {
  for (const TensorInfo& tensor : tensors) {
    const zt_tensor& raw = *uncounted_.emplace_back(tensor, tensor.origin).get();
    tensors_.push_back(raw);
    first_part_.push_back(parts_.size());
    for (const zt_part* part : std::span(raw.parts, raw.part_count)) {
      part_pointers_.push_back(&parts_.emplace_back(tensor, *part).part);
    }
  }
  for (std::size_t t = 0; t < tensors_.size(); ++t) {
    tensors_[t].parts = part_pointers_.data() + first_part_[t];
    tensor_pointers_.push_back(&tensors_[t]);
  }
}

void SinkParts::mark_consumed(std::size_t tensor, std::size_t part) {
  CountedPart& counted = parts_[first_part_[tensor] + part];
  counted.consumed_bytes = counted.part.length;
}

const TensorInfo* SinkParts::find_unconsumed() const {
  for (const CountedPart& counted : parts_) {
    if (counted.consumed_bytes < counted.part.length) {
      return &counted.tensor;
    }
  }
  return nullptr;
}

}  // namespace zt
