// ComfyUI's GGUF files fold a tensor into rows that fit ggml's blocks, and record its shape in a
// key.
#pragma once

#include "zt/sdk/checked.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::common {

inline constexpr std::string_view recorded_shape_prefix = "comfy.gguf.orig_shape.";

// Nothing unless `recorded` is a shape with as many elements as the tensor has.
inline std::optional<std::vector<std::uint64_t>> shape_for(const sdk::Value& recorded,
                                                           const sdk::Tensor& tensor) {
  std::vector<std::uint64_t> shape;
  for (std::size_t d = 0; d < recorded.size(); ++d) {
    const sdk::Value size = recorded.item(d);
    if (!size.is_integer() || size.view().negative) {
      return std::nullopt;
    }
    shape.push_back(size.as_unsigned());
  }
  const bool fits =
      recorded.is_array() && sdk::element_count(shape) == sdk::element_count(tensor.shape);
  return fits ? std::optional(shape) : std::nullopt;
}

// Outermost dimension first.
inline std::optional<std::vector<std::uint64_t>> recorded_shape(const sdk::Value& attributes,
                                                                const sdk::Tensor& tensor) {
  return shape_for(attributes[sdk::concat(recorded_shape_prefix, tensor.name)], tensor);
}

}  // namespace zt::common
