// Where iq1, iq2 and iq3 keep their fields, in the terms of blocks.hpp.
//
// A code is the index of a point in a fixed grid, which stands for a run of 8 or 4 elements. Each
// group has a scale s, and x = d (2 s + 1) coordinate, in some types over a power of two. Where
// 8 elements have 7 signs, the last makes the count of negatives even.
#pragma once

#include "ggml/blocks.hpp"

namespace zt::ggml {

// | d | 8 x (4 indices, u32 of 4 x 7 signs and a 4-bit scale) |
struct Iq2Xxs : Block<256, 66, 32> {
  static constexpr std::string_view name = "iq2_xxs";
  static constexpr std::size_t d = 0, records = 2;
};

// | d | 32 x u16 of a 9-bit index and 7 signs | 16 x 4-bit scale |
struct Iq2Xs : Block<256, 74, 16> {
  static constexpr std::string_view name = "iq2_xs";
  static constexpr std::size_t d = 0, words = 2;
  static constexpr Plane scales{66, 4, 1};
};

// | d | 32 indices | 32 x 8 signs | 32 x 2 high index bits | 16 x 4-bit scale |
struct Iq2S : Block<256, 82, 16> {
  static constexpr std::string_view name = "iq2_s";
  static constexpr std::size_t d = 0;
  static constexpr Plane low{2, 8, 1}, signs{34, 8, 1}, high{66, 2, 1}, scales{74, 4, 1};
};

// | d | 64 indices | 8 x u32 of 4 x 7 signs and a 4-bit scale |
struct Iq3Xxs : Block<256, 98, 32> {
  static constexpr std::string_view name = "iq3_xxs";
  static constexpr std::size_t d = 0, words = 66;
  static constexpr Plane low{2, 8, 1};
};

// | d | 64 indices | 64 high index bits | 32 x 8 signs | 8 x 4-bit scale |
struct Iq3S : Block<256, 110, 32> {
  static constexpr std::string_view name = "iq3_s";
  static constexpr std::size_t d = 0;
  static constexpr Plane low{2, 8, 1}, high{66, 1, 1}, signs{74, 8, 1}, scales{106, 4, 1};
};

// iq1 has no signs: its points are of -1, 0 and 1, and are shifted up or down by this.
constexpr float iq1_shift = 0.125F;

// | d | 32 indices | 8 x u16 of 4 x 3 high index bits, a 3-bit scale and the shift's sign |
struct Iq1S : Block<256, 50, 32> {
  static constexpr std::string_view name = "iq1_s";
  static constexpr std::size_t d = 0, words = 34;
  static constexpr Plane low{2, 8, 1};
};

// | 32 indices | 32 x (3 high index bits, the shift's sign) | 4 x u16 of 4 x 3-bit scale and a
// quarter of d |
struct Iq1M : Block<256, 56, 16> {
  static constexpr std::string_view name = "iq1_m";
  static constexpr Plane low{0, 8, 1}, high{32, 4, 1};
  static constexpr std::size_t words = 48;
};

}  // namespace zt::ggml
