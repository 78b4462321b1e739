// One index of a tensor's outermost dimension, without copying.
#pragma once

#include "zt/source.hpp"

namespace zt {

// `tensor` is the source's, and `index` is within its first dimension, which the result lacks.
// Unsupported unless the layout is known to keep each index's bytes together.
TensorInfo slice_outermost(const Source& source, const TensorInfo& tensor, std::uint64_t index);

}  // namespace zt
