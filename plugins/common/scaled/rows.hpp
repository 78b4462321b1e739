// Reading a tensor of ztconvert.scaled/1 as codes and the numbers of their blocks.
#pragma once

#include <functional>

#include "common/scaled/format.hpp"

namespace zt::scaled {

// Some of one row. The arrays start with the block of the first code.
struct RowPiece {
  std::span<const std::uint8_t> codes;
  std::uint64_t block = 1;        // the codes that share a scale
  std::uint64_t skipped = 0;      // those of the first block that come before the piece
  const float* scales = nullptr;  // with the multiplier and the divisor applied
  const float* zeros = nullptr;
  const float* biases = nullptr;  // null if the tensor has none
};

// Visits `count` elements from `first` in order, in memory that is bounded by their count.
void for_each_row(const sdk::Tensor& tensor, std::uint64_t first, std::size_t count,
                  const std::function<void(const RowPiece&)>& visit);

}  // namespace zt::scaled
