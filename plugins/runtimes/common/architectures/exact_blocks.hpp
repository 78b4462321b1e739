// Repacking lifted weights into ggml's blocks, with no rounding.
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::architectures {

// The tensors in the smallest block type that holds the values of them all; else as they are. It
// reads their scales and zero points to know.
std::vector<sdk::TensorHandle> exact_blocks(const sdk::Job& job,
                                            std::vector<sdk::TensorHandle> tensors);

}  // namespace zt::architectures
