// Puts a tensor together from the slices that several ranks wrote, without reading them.
#pragma once

#include "common/stored_array.hpp"

namespace zt::common {

struct Slice {
  Extents start;
  sdk::Tensor tensor;
};

// Slices may be empty, and may cut several axes. Of two for the same block the first counts; any
// other overlap is refused, as are differing types. Nothing if they leave a gap. One is needed.
std::optional<sdk::Tensor> join_slices(const Extents& shape, std::vector<Slice> slices);

}  // namespace zt::common
