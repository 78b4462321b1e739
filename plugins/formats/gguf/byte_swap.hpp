// Gives the tensors of a big-endian file in little-endian order.
#pragma once

#include "zt/sdk/tensor.hpp"

namespace zt::gguf {

// Reverses each number of `width` bytes in place.
void swap_numbers(sdk::MutableBytes bytes, std::size_t width);

// Turns the located part of `tensor` into a served one, or marks the tensor as unreadable if the
// numbers in its blocks are not known.
void serve_swapped(sdk::Tensor& tensor, std::uint64_t block_bytes);

}  // namespace zt::gguf
