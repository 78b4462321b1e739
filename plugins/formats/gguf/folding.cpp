#include "gguf/folding.hpp"

#include "common/folded_shapes.hpp"
#include "gguf/format.hpp"

namespace zt::gguf {

Unfolder::Unfolder(const sdk::Job& job, sdk::Value attributes)
    : job_(job), attributes_(std::move(attributes)) {
  for (std::size_t i = 0; i < attributes_.size() && !has_records_; ++i) {
    has_records_ = attributes_.key(i).as_text().starts_with(common::recorded_shape_prefix);
  }
}

void Unfolder::unfold(sdk::Tensor& tensor) {
  if (!has_records_) {
    return;
  }
  const std::string key = sdk::concat(common::recorded_shape_prefix, tensor.name);
  const auto shape = common::recorded_shape(attributes_, tensor);
  if (!shape && attributes_.contains(key)) {
    job_.warn("the key '", key, "' is no shape for that tensor, which stays as it is stored");
  }
  if (shape && *shape != tensor.shape) {
    stored_shapes_.emplace_back(
        tensor.name, sdk::Value::packed(ZT_KIND_U64, tensor.shape.size(), tensor.shape.data()));
    if (tensor.layout == "dense") {
      tensor.shape = *shape;
    }
  }
}

sdk::Model folded(sdk::Model model) {
  const sdk::Value stored = model.origin[hint::folded];
  for (sdk::Tensor& tensor : model.tensors) {
    if (tensor.layout == "dense" &&
        common::recorded_shape(model.attributes, tensor) == tensor.shape) {
      tensor.shape = common::shape_for(stored[tensor.name], tensor).value_or(tensor.shape);
    }
  }
  return model;
}

}  // namespace zt::gguf
