// The shapes and values that a quantizer is tried on.
#pragma once

#include <array>
#include <cmath>

#include "base/digest.hpp"

namespace zt::kit {

using Shape = std::vector<std::uint64_t>;

// Odd widths, short last groups and tiles, ranks 0 to 4, and rows and tensors that are longer than
// 16 bits count or than the host takes at once. A layout may decline any.
inline std::vector<Shape> free_shapes() {
  // clang-format off
  return {{2, 256}, {7, 64}, {3, 160}, {3, 320}, {3, 576}, {9, 128}, {3, 48}, {5, 16}, {4, 100},
          {2, 33}, {3, 127}, {3, 5}, {2, 2}, {1, 32}, {1, 1}, {32, 32}, {33, 64}, {257, 8},
          {768}, {96}, {7}, {1}, {}, {0, 256}, {4, 0},
          {2, 3, 32}, {2, 33, 50}, {3, 5, 256}, {2, 32, 64}, {2, 128, 128},
          {2, 1, 3, 7}, {2, 2, 3, 256}, {2, 3, 32, 32},
          {64, 96}, {70, 128}, {130, 200}, {128, 256}, {2, 4098}, {1, 11008}, {2, 66560}, {32, 4352}};
  // clang-format on
}

// Code for blocks sees no shape. Vector code takes them in groups, and its faults are in the last.
inline std::vector<Shape> block_shapes(std::uint64_t block) {
  return {{1, block}, {3, block}, {17, block}, {2, 3, 2 * block}, {1, 35 * block}};
}

struct Position {
  std::uint64_t index = 0;
  std::uint64_t count = 0;
  std::uint64_t columns = 0;
  float bell = 0;  // within 4 of zero
};

enum class Expect : std::uint8_t {
  Close,  // at every position
  Alike,  // on the whole
  Finite,
  Small,     // and finite, like the next
  SameSign,  // where the magnitude is largest
  Refusable  // finite, unless it is refused or the host sees the loss of range
};

struct Pattern {
  std::string_view name;
  Expect expect;
  float (*at)(const Position&);
  bool absolute = false;  // it is not scaled to what is ordinary for the layout
};

inline constexpr Pattern even_weights{"bell-shaped values", Expect::Close,
                                      [](const Position& p) { return p.bell; }};

// Neighbouring rows and groups differ in size, so that another's scale shows. The ends of a row are
// large, so that leaving one out does.
inline constexpr Pattern ordinary_weights{
    "ordinary values", Expect::Close, [](const Position& p) {
      const std::uint64_t column = p.index % p.columns;
      const std::array place = {p.index / p.columns, column / 64};
      const auto halvings = static_cast<int>(xxh3(std::as_bytes(std::span(place))) % 3);
      const bool is_end = column == 0 || column + 1 == p.columns;
      return std::ldexp(is_end ? std::copysign(3.0F, p.bell) : p.bell, -halvings);
    }};

inline constexpr Pattern zeros{"zeros", Expect::Small, [](const Position&) { return 0.0F; }};

inline constexpr Pattern large_weights{"values near 300", Expect::Finite,
                                       [](const Position& p) { return p.bell * 256; }, true};
inline constexpr Pattern small_weights{"values near 0.005", Expect::Alike,
                                       [](const Position& p) { return p.bell / 256; }, true};

inline constexpr std::array<Pattern, 14> hard_patterns = {{
    zeros,
    {"zeros in the first half", Expect::Alike,
     [](const Position& p) { return p.index < p.count / 2 ? 0 : p.bell; }},
    {"one positive constant", Expect::Alike, [](const Position&) { return 1.5F; }},
    {"one negative constant", Expect::Alike, [](const Position&) { return -1.5F; }},
    {"only positive values", Expect::Alike, [](const Position& p) { return 3 + (p.bell / 4); }},
    {"only negative values", Expect::Alike, [](const Position& p) { return -3 + (p.bell / 4); }},
    {"one positive outlier", Expect::SameSign,
     [](const Position& p) { return p.index == p.count / 3 ? 1024 : p.bell; }},
    {"one negative outlier", Expect::SameSign,
     [](const Position& p) { return p.index == p.count / 3 ? -1024 : p.bell; }},
    {"values near 1e-7", Expect::Small, [](const Position& p) { return p.bell * 1e-7F; }, true},
    {"values near 1e-30", Expect::Small, [](const Position& p) { return p.bell * 1e-30F; }, true},
    {"subnormal values", Expect::Small, [](const Position& p) { return p.bell * 1e-41F; }, true},
    {"values up to 60000", Expect::Finite, [](const Position& p) { return p.bell * 15000; }, true},
    {"values near 1e9", Expect::Refusable, [](const Position& p) { return p.bell * 1e9F; }, true},
    {"values near 1e30", Expect::Refusable, [](const Position& p) { return p.bell * 1e30F; }, true},
}};

}  // namespace zt::kit
