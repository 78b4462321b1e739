// How a tensor is cut into groups, in both layouts.
#pragma once

#include "groups/numbers.hpp"

namespace zt::groups {

// Groups of `size` run along one axis, and the axes after it hold `inner` elements. Elements are in
// row-major order. So are the scales, in the shape that has one for each group along that axis:
//
//   elements of [4, 3], size 2, axis 0     a b c      scales of [2, 3]    A B C
//                                          a b c                          D E F
//                                          d e f
//                                          d e f
struct Grid {
  // From the attribute `axis`, which defaults to the last, and the one named `size_key`.
  static Grid of(const sdk::Tensor& tensor, std::string_view size_key);

  std::uint64_t size = 1;
  std::uint64_t inner = 1;
};

// Turns the codes' numbers, from element `first` on, into (number - zero) * scale.
void scale_range(const Grid& grid, const Numbers& scales, const Numbers& zeros, std::uint64_t first,
                 std::span<float> values);
// The same number for every group.
Numbers constant(float number);

// For a quantizer: groups of `size` along the last axis, with `per_word` codes to a word. Gives the
// fewest elements that fill both; or Unsupported, which declines the tensor.
std::uint64_t slab_of(const sdk::Tensor& tensor, std::uint64_t size, std::uint64_t per_word);

}  // namespace zt::groups
