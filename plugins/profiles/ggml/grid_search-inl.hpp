// Finds the point of a grid for each run of elements.
//
// Lists of neighbours differ in length, so here alone a lane is no block but one neighbour.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_GRID_SEARCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_GRID_SEARCH_INL
#undef ZT_GGML_GRID_SEARCH_INL
#else
#define ZT_GGML_GRID_SEARCH_INL
#endif

#include <cfloat>
#include <numeric>

#include "ggml/neighbour_table.hpp"
#include "ggml/weighted-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {

// Built on first use.
template <GridShape shape, const auto& grid, int distances>
const NeighbourTable& neighbour_table() {
  static const NeighbourTable table(shape, grid, distances, lanes);
  return table;
}

HWY_INLINE Ints index_of(Ints point) { return hn::ShiftRight<16>(point); }

template <GridShape shape>
HWY_INLINE Ints level_in(Ints point, std::size_t coordinate) {
  const int mask = (1 << shape.bits()) - 1;
  return hn::ShiftRightSame(point, static_cast<int>(coordinate * shape.bits())) & ints(mask);
}

// The entry of NeighbourTable::cells for a run's levels.
template <GridShape shape>
HWY_INLINE Ints cell_entry(const NeighbourTable& table, const Floats* levels) {
  Floats cell = levels[shape.dimensions - 1];
  HWY_UNROLL(8)
  for (std::size_t i = shape.dimensions - 1; i > 0; --i) {
    cell = hn::MulAdd(cell, floats(shape.levels), levels[i - 1]);  // Exact, fused or not.
  }
  return hn::GatherIndex(di, table.cells.data(), hn::ConvertTo(di, cell));
}

// What points are measured against. A level stands for scale * (lowest + step * level).
struct Runs {
  const Floats* x;
  const Floats* weights;
  std::size_t count;
  float step;
  Floats lowest;
  Floats scale;
};

template <class T, class V>
HWY_INLINE T lane_of(const V* vectors, std::size_t lane) {
  T value;
  std::memcpy(&value, reinterpret_cast<const char*>(vectors) + lane * sizeof(T), sizeof(T));
  return value;
}

// Highway's Iota is a loop at run time.
constexpr auto lane_numbers = [] {
  std::array<float, lanes> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  return numbers;
}();

// The weighted squared errors of points, for one run of one block.
template <GridShape shape>
class PointErrors {
 public:
  HWY_INLINE PointErrors(const Runs& runs, std::size_t run, std::size_t block)
      : x_(runs.x + run * shape.dimensions),
        weights_(runs.weights + run * shape.dimensions),
        block_(block),
        step_(floats(runs.step)),
        lowest_(floats(lane_of<float>(&runs.lowest, block))),
        scale_(floats(lane_of<float>(&runs.scale, block))) {
    if constexpr (tabled) {
      HWY_UNROLL(8)
      for (std::size_t i = 0; i < shape.dimensions; ++i) {
        by_level_[i] = term(i, hn::LoadU(df, lane_numbers.data()));
      }
    }
  }

  [[nodiscard]] HWY_INLINE Floats of(Ints points) const {
    Floats sum = term_of(0, points);
    HWY_UNROLL(8)
    for (std::size_t i = 1; i < shape.dimensions; ++i) {
      sum = sum + term_of(i, points);
    }
    return sum;
  }

 private:
  static constexpr bool tabled = lanes >= shape.levels;  // A vector holds the term of each level.

  [[nodiscard]] HWY_INLINE Floats term(std::size_t i, Floats level) const {
    const Floats miss = scale_ * (lowest_ + step_ * level) - floats(lane_of<float>(x_ + i, block_));
    return floats(lane_of<float>(weights_ + i, block_)) * miss * miss;
  }

  [[nodiscard]] HWY_INLINE Floats term_of(std::size_t i, Ints points) const {
    const Ints level = level_in<shape>(points, i);
    if constexpr (tabled) {
      return hn::TableLookupLanes(by_level_[i], hn::IndicesFromVec(df, level));
    }
    return term(i, to_floats(level));
  }

  const Floats* x_;
  const Floats* weights_;
  std::size_t block_;
  Floats step_;
  Floats lowest_;
  Floats scale_;
  std::array<Floats, shape.dimensions> by_level_;
};

// The first with the least error. Where no error is finite ggml aborts, and this is the first.
template <GridShape shape>
HWY_INLINE std::int32_t best_neighbour(const NeighbourTable& table, std::int32_t entry,
                                       const PointErrors<shape>& errors) {
  const std::int32_t* list =
      table.neighbours.data() + (~entry >> NeighbourTable::count_bits) * lanes;
  const std::size_t count = ~entry & ((1 << NeighbourTable::count_bits) - 1);
  Ints best = hn::LoadU(di, list);
  Floats least = lesser(floats(FLT_MAX), errors.of(best));
  for (std::size_t k = 1; k < count; ++k) {
    const Ints points = hn::LoadU(di, list + k * lanes);
    const Floats error = errors.of(points);
    best = select(error < least, points, best);
    least = lesser(least, error);
  }
  return lane_of<std::int32_t>(&best,
                               hn::FindKnownFirstTrue(df, least == hn::MinOfLanes(df, least)));
}

// Takes each run's entry of NeighbourTable::cells, and leaves its point. At most 8 runs.
template <GridShape shape>
HWY_NOINLINE void choose_points(const NeighbourTable& table, const Runs& runs, Ints* entries) {
  std::array<std::int32_t, 8 * lanes> points;
  std::array<std::uint32_t, 8 * lanes> off_grid;
  for (std::size_t run = 0; run < runs.count; ++run) {
    hn::StoreU(entries[run], di, &points[run * lanes]);
  }
  std::size_t count = 0;
  HWY_UNROLL(4)
  for (std::uint32_t at = 0; at < runs.count * lanes; ++at) {
    off_grid[count] = at;
    count += lane_of<std::uint32_t>(entries, at) >> 31;  // A branch would be hard to predict.
  }
  for (const std::uint32_t at : std::span(off_grid).first(count)) {
    points[at] =
        best_neighbour(table, points[at], PointErrors<shape>(runs, at / lanes, at % lanes));
  }
  for (std::size_t run = 0; run < runs.count; ++run) {
    entries[run] = hn::LoadU(di, &points[run * lanes]);
  }
}

// The greater of two scales. ggml aborts on a NaN; here it stays, so that the block decodes as one.
HWY_INLINE Floats greater_scale(Floats held, Floats scale) {
  return select(hn::IsNaN(scale), scale, greater(held, scale));
}

// The s from 0 to `top` for which 2 s + 1 is nearest to v.
HWY_INLINE Floats nearest_odd(Floats v, int top) {
  return nearest_level(floats(0.5F) * (v - floats(1)), 0, top);
}

}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
