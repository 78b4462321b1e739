#include "transform/retyping.hpp"

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/value_storage.hpp"
#include "compute/cast.hpp"

namespace zt {
namespace {

// The result's attributes, and those of the old tensor that neither layout gives a meaning.
Value merged_attributes(const Vocabulary& vocabulary, const TensorInfo& old,
                        const TensorInfo& result) {
  Value merged = old.attributes;
  for (const TensorInfo* tensor : {&old, &result}) {
    const Profile& layout = require_profile(vocabulary, ProfileKind::Layout, tensor->layout);
    for (const AttributeSpec& spec : layout.layout().attributes) {
      merged = without_entry(merged, spec.name);
    }
  }
  for (const auto& [key, value] : result.attributes.entries()) {
    merged = with_entry(merged, key.as_text().value_or(""), value);
  }
  return merged.size() != 0 ? merged : Value();
}

}  // namespace

Retyping::Retyping(const Source& source) : source_(source), catalog_(source.catalog()) {}

void Retyping::make_floats(std::size_t tensor, const ElementType& type) {
  const Vocabulary& vocabulary = vocabulary_of(context());
  const PartInfo* part = float_part(vocabulary, catalog_.tensors[tensor]);
  if (part == nullptr) {
    replace(tensor, dequantized(context(), share(tensor), type));
  } else if (part->dtype != type.dtype || part->type != type.type) {
    replace(tensor, cast(context(), share(tensor), type));
  }
}

void Retyping::quantize(std::size_t tensor, std::string_view layout, QuantizePlan plan) {
  replace(tensor, quantized(context(), share(tensor), layout, std::move(plan)));
}

std::shared_ptr<const TensorInfo> Retyping::share(std::size_t tensor) const {
  return std::make_shared<const TensorInfo>(catalog_.tensors[tensor]);
}

void Retyping::replace(std::size_t tensor, TensorInfo result) {
  TensorInfo& old = catalog_.tensors[tensor];
  result.attributes = merged_attributes(vocabulary_of(context()), old, result);
  result.native_type.clear();
  result.native_reversed = old.native_reversed;
  result.origin = old.origin;
  result.derived_from = share(tensor);
  ++changes_;
  old = std::move(result);
}

}  // namespace zt
