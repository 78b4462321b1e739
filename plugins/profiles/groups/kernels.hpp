// The arithmetic of both layouts, on vectors. Every target gives the same bits.
//
// `values` is a whole number of groups of `size`, and the other arrays have an item for each group.
#pragma once

#include <cstddef>
#include <span>

#include "zt/sdk/minifloat.hpp"

namespace zt::groups {

// The range of each group, widened to hold 0.
void find_ranges(std::span<const float> values, std::size_t size, float* lows, float* highs);

// A code for each value: value / scale, rounded to even, plus the zero point; within the limits.
struct CodeLimits {
  float least;
  float most;
};
void encode_integers(std::span<const float> values, std::size_t size, const float* scales,
                     const float* zeros, CodeLimits limits, std::uint8_t* codes);
// A code for each value: the nearest finite number of `format` to value * factor.
void encode_floats(std::span<const float> values, std::size_t size, const float* factors,
                   const sdk::Minifloat& format, std::uint8_t* codes);
// Joins each two codes of `bits` into one, the first in the low bits. `count` is even, and
// `joined` may be `codes`.
void join_pairs(const std::uint8_t* codes, std::size_t count, int bits, std::uint8_t* joined);

// Turns each code's number into (number - zero) * scale.
void apply_scales(std::span<float> values, std::size_t size, const float* scales,
                  const float* zeros);

}  // namespace zt::groups
