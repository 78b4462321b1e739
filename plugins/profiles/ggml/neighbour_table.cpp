#include "ggml/neighbour_table.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace zt::ggml {
namespace {

// Squared distances, which are at most 4 * 7^2, to some of the points. Every grid is a whole number
// of these, and the fixed length lets the compiler use vectors.
using Chunk = std::array<std::uint8_t, 256>;
using Distances = std::vector<Chunk>;
constexpr std::size_t chunk_points = std::tuple_size_v<Chunk>;

void add(const Distances& a, const Distances& b, Distances& sums) {
  for (std::size_t c = 0; c < a.size(); ++c) {
    Chunk sum = a[c];
    const Chunk other = b[c];
    for (std::size_t p = 0; p < chunk_points; ++p) {
      sum[p] = static_cast<std::uint8_t>(sum[p] + other[p]);
    }
    sums[c] = sum;
  }
}

// From each cell of half the coordinates, which start at `first`.
std::vector<Distances> half_distances(GridShape shape, std::span<const std::uint16_t> grid,
                                      std::size_t first) {
  std::vector<Distances> all{Distances(grid.size() / chunk_points)};
  for (std::size_t i = first; i < first + shape.dimensions / 2; ++i) {
    std::vector<Distances> longer;
    Distances along = all[0];
    for (std::size_t level = 0; level < shape.levels; ++level) {
      for (std::size_t p = 0; p < grid.size(); ++p) {
        const int apart =
            (grid[p] >> (i * shape.bits())) % (1 << shape.bits()) - static_cast<int>(level);
        along[p / chunk_points][p % chunk_points] = static_cast<std::uint8_t>(apart * apart);
      }
      for (const Distances& shorter : all) {
        add(shorter, along, longer.emplace_back(along.size()));
      }
    }
    all = std::move(longer);
  }
  return all;
}

// Those below `bound` wrap around, and so lose.
int least_from(const Distances& distances, int bound) {
  std::uint8_t least = UINT8_MAX;
  for (const Chunk& chunk : distances) {
    for (const std::uint8_t distance : chunk) {
      least = std::min(least, static_cast<std::uint8_t>(distance - bound));
    }
  }
  return least + bound;
}

void append_points_at(const Distances& distances, int distance, std::span<const std::uint16_t> grid,
                      std::vector<std::int32_t>& points) {
  const auto* all = reinterpret_cast<const std::uint8_t*>(distances.data());
  for (std::size_t p = 0; const void* next = std::memchr(all + p, distance, grid.size() - p); ++p) {
    p = static_cast<const std::uint8_t*>(next) - all;
    points.push_back(static_cast<std::int32_t>(p << 16 | grid[p]));
  }
}

// Gives the cell's entry.
std::int32_t append_list(std::span<const std::int32_t> points, std::size_t lanes,
                         std::vector<std::int32_t>& neighbours) {
  const std::size_t first = neighbours.size() / lanes;
  const std::size_t count = (points.size() + lanes - 1) / lanes;
  for (std::size_t vector = 0; vector < count; ++vector) {
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      neighbours.push_back(points[std::min(lane * count + vector, points.size() - 1)]);
    }
  }
  return ~static_cast<std::int32_t>(first << NeighbourTable::count_bits | count);
}

}  // namespace

NeighbourTable::NeighbourTable(GridShape shape, std::span<const std::uint16_t> grid, int distances,
                               std::size_t lanes) {
  const std::vector<Distances> lower_halves = half_distances(shape, grid, 0);
  Distances whole = lower_halves[0];
  std::vector<std::int32_t> points;
  for (const Distances& upper : half_distances(shape, grid, shape.dimensions / 2)) {
    for (const Distances& lower : lower_halves) {
      add(lower, upper, whole);
      points.clear();
      int distance = -1;
      for (int taken = 0; taken < distances && distance != 0; ++taken) {
        distance = least_from(whole, distance + 1);
        append_points_at(whole, distance, grid, points);
      }
      cells.push_back(distance == 0 ? points[0] : append_list(points, lanes, neighbours));
    }
  }
}

}  // namespace zt::ggml
