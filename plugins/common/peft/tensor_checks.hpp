// What a merge asks of a tensor's type and shape.
#pragma once

#include "common/shape_text.hpp"
#include "zt/sdk/source.hpp"

namespace zt::lora {

using Shape = std::vector<std::uint64_t>;

using common::shape_text;

// Whether both are dense, with one element type.
bool have_same_type(const sdk::Tensor& a, const sdk::Tensor& b);

// Refuses a tensor of the base that cannot hold a sum made in f32: any but dense f32, f16 or bf16.
void require_plain_floats(const sdk::Tensor& base);

// Refuses a tensor of the adapter whose shape is not the one that the base calls for.
void require_shape(const sdk::Tensor& tensor, const Shape& expected, const sdk::Tensor& base);

}  // namespace zt::lora
