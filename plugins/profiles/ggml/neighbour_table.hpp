// Which points of a grid an encoder considers for a run of elements.
//
// Rounding each element to a level gives a cell. Few cells are points of the grid. For any other,
// ggml tries the points at the nearest few distances from it: the nearer first, then by index.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace zt::ggml {

struct GridShape {
  std::size_t dimensions;
  std::size_t levels;

  [[nodiscard]] constexpr std::size_t bits() const { return 16 / dimensions; }  // of a coordinate
};

constexpr GridShape eight_of_three{8, 3};
constexpr GridShape four_of_eight{4, 8};

// A point is given as its index, above its 16 bits in codebooks.hpp.
struct NeighbourTable {
  static constexpr int count_bits = 9;

  // `distances` is how many of them count. A vector holds `lanes` points.
  NeighbourTable(GridShape shape, std::span<const std::uint16_t> grid, int distances,
                 std::size_t lanes);

  // By the number whose digits are the levels, the first lowest. It is the cell's own point, or
  // ~(first << count_bits | count), which says where its vectors are in `neighbours`.
  std::vector<std::int32_t> cells;
  // A cell's list goes down lane 0 of its vectors, then down lane 1. Its last point fills the rest.
  std::vector<std::int32_t> neighbours;
};

}  // namespace zt::ggml
