#include "common/scaled/tensors.hpp"

#include <cstring>

namespace zt::scaled {

using sdk::TensorHandle;

TensorHandle join_parts(const sdk::Job& job, sdk::Tensor tensor,
                        const std::vector<NewPart>& parts) {
  std::vector<sdk::PartSource> sources;
  for (const auto& [name, source, type] : parts) {
    tensor.parts.push_back(make_part(name, type));
    sources.push_back({source});
  }
  return sdk::assemble(job, std::move(tensor), sources);
}

TensorHandle take_part(const sdk::Job& job, const sdk::PartSource& source, std::string name,
                       Shape shape, std::string_view type) {
  const sdk::Part part =
      make_part("data", type.empty() ? type_of(*source.tensor->find(source.part)) : type);
  return sdk::assemble(job,
                       {.name = std::move(name),
                        .shape = std::move(shape),
                        .parts = {part},
                        .origin = source.tensor->origin},
                       {&source, 1});
}

TensorHandle constant(const sdk::Job& job, std::string name, std::string_view type,
                      sdk::Bytes bytes) {
  const sdk::Part part = make_part("data", type, bytes.size());
  const std::uint64_t count = bytes.size() / sdk::dtypes.at(part.dtype).width;
  const auto copy = [kept = std::string(sdk::as_text(bytes))](std::uint64_t, std::size_t,
                                                              void* const* parts) {
    std::ranges::copy(kept, static_cast<char*>(parts[0]));
  };
  return sdk::compute(job, {.tensor = {.name = std::move(name), .shape = {count}, .parts = {part}},
                            .slab = count,
                            .slab_bytes = {bytes.size()},
                            .parts = copy});
}

TensorHandle computed_bytes(const sdk::Job& job, const TensorHandle& input, std::uint64_t length,
                            std::uint64_t slab,
                            std::function<void(std::uint64_t, sdk::MutableBytes)> fill) {
  const auto parts = [fill = std::move(fill)](std::uint64_t first, std::size_t count,
                                              void* const* out) {
    fill(first, {static_cast<std::byte*>(out[0]), count});
  };
  return sdk::compute(
      job, {.tensor = {.name = input->name, .shape = {length}, .parts = {{.length = length}}},
            .inputs = {{input}},
            .slab = slab,
            .slab_bytes = {slab},
            .parts = parts});
}

TensorHandle widened(const sdk::Job& job, const TensorHandle& tensor) {
  const sdk::Part part = make_part("data", "f32", tensor.elements() * sizeof(float));
  return sdk::compute(job,
                      {.tensor = {.name = tensor->name, .shape = tensor->shape, .parts = {part}},
                       .inputs = {{tensor}},
                       .values = std::bind_front(&TensorHandle::read_values, tensor)});
}

void warn_of_widening(const sdk::Job& job, std::string_view runtime,
                      const std::vector<std::string>& names) {
  if (!names.empty()) {
    job.warn(
        runtime, " gets ", sdk::quoted_list(names, 2),
        " in f32, since no smaller form holds the values exactly, unless they are dequantized to "
        "another type or quantized anew");
  }
}

}  // namespace zt::scaled
