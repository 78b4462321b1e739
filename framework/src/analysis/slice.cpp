#include "analysis/slice.hpp"

#include "analysis/value_slabs.hpp"
#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/value_storage.hpp"
#include "source/state.hpp"

namespace zt {
namespace {

// A range of a part that is served or encoded.
class Window final : public Reader {
 public:
  Window(std::shared_ptr<const Reader> whole, std::uint64_t start)
      : whole_(std::move(whole)), start_(start) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    whole_->read(start_ + offset, out);
  }
  std::uint64_t granule() const override { return whole_->granule(); }
  bool sequential() const override { return whole_->sequential(); }
  void finish() const override { whole_->finish(); }

 private:
  std::shared_ptr<const Reader> whole_;
  std::uint64_t start_;
};

// These layouts have scales for groups along an `axis`, which in zt.mx/1 defaults to the last.
bool is_grouped(const TensorInfo& tensor) {
  return tensor.layout == "zt.mx/1" || tensor.layout == "zt.quant_group/1";
}

// Whether a slice of this many elements is a run of whole bytes or blocks in every part.
bool cuts_cleanly(const Vocabulary& vocabulary, const TensorInfo& tensor, std::uint64_t elements) {
  const auto divides = [&](const PartInfo& part) {
    return part.length % tensor.shape.front() == 0 &&
           part.length / tensor.shape.front() % width(part.dtype) == 0;
  };
  if (!std::ranges::all_of(tensor.parts, divides)) {
    return false;
  }
  if (tensor.layout == "dense") {
    const std::string& type = tensor.parts.front().type;
    if (type.empty()) {
      return true;
    }
    const auto bits = vocabulary.describe(type)["bits"].as_unsigned();
    return bits && elements % 8 * *bits % 8 == 0;
  }
  if (is_grouped(tensor)) {
    const std::uint64_t last = tensor.shape.size() - 1;
    return last > 0 && tensor.attributes["axis"].as_unsigned().value_or(last) == last;
  }
  const auto block = vocabulary.describe(tensor.layout)["block_elements"].as_unsigned();
  return block && *block != 0 && elements % *block == 0;
}

void narrow(PartInfo& part, std::uint64_t index, std::uint64_t count) {
  part.length /= count;
  part.digest.clear();
  if (part.reader) {
    part.reader = std::make_shared<Window>(std::move(part.reader), index * part.length);
    part.location = {};
    part.encoding.clear();
  } else {
    part.location.offset += index * part.length;
    part.location.length = part.length;
  }
}

}  // namespace

TensorInfo slice_outermost(const Source& source, const TensorInfo& tensor, std::uint64_t index) {
  require_readable(tensor);
  TensorInfo slice = tensor;
  slice.shape.erase(slice.shape.begin());
  slice.origin = {};
  if (!cuts_cleanly(vocabulary_of(source.context()), tensor, elements_of(slice))) {
    fail(ErrorKind::Unsupported,
         "its bytes, in the layout {}, are not known to divide along the outermost dimension; "
         "convert the model with --dequantize first",
         tensor.layout);
  }
  if (is_grouped(tensor) && tensor.attributes.find("axis") != nullptr) {
    slice.attributes = with_entry(slice.attributes, "axis", Value::integer(slice.shape.size() - 1));
  }
  // A digest is of the whole, so the whole is checked when the slice is converted.
  const auto has_digest = [](const PartInfo& part) { return !part.digest.empty(); };
  if (std::ranges::any_of(tensor.parts, has_digest)) {
    slice.derived_from = SourceState::share(source, tensor);
  }
  for (PartInfo& part : slice.parts) {
    narrow(part, index, tensor.shape.front());
  }
  return slice;
}

}  // namespace zt
