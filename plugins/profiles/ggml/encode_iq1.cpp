// Encoders for iq1_s and iq1_m. Each group gets levels and a scale by a search; its runs then move
// to points of the grid, and the scale is fitted to those.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_iq1.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/codebooks.hpp"
#include "ggml/grid_search-inl.hpp"
#include "ggml/split_search-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

constexpr GridShape shape = eight_of_three;
constexpr std::size_t run_length = shape.dimensions;
constexpr int top_scale = 7;

// All zero for a group that is skipped.
template <class B>
struct ShiftedFit {
  static constexpr std::size_t runs = B::group / run_length;

  Floats scale;
  Ints shifts;  // As in Split.
  std::array<Ints, runs> points;

  [[nodiscard]] HWY_INLINE Mask down(std::size_t run) const {
    return hn::RebindMask(df, hn::TestBit(shifts, ints(run < runs / 2 ? 2 : 1)));
  }

  [[nodiscard]] HWY_INLINE Floats lowest(std::size_t run) const {
    return select(down(run), floats(shifted(0, true)), floats(shifted(0, false)));
  }

  // Adds to `sum` the fit of x to `times` the points.
  HWY_INLINE void measure(const Floats* x, const Floats* weights, Floats times,
                          Moments& sum) const {
    for (std::size_t i = 0; i < B::group; ++i) {
      const Ints level = level_in<shape>(points[i / run_length], i % run_length);
      const Floats value = lowest(i / run_length) + to_floats(level);
      sum = sum + share_level_first(x[i], weights[i], value * times);
    }
  }
};

template <class B>
HWY_INLINE void fit_group(const Floats* x, const Floats* weights, float least, ShiftedFit<B>& fit) {
  const NeighbourTable& neighbours = neighbour_table<shape, iq1_s_grid, 3>();
  const Sorted<B::group> sorted(x, weights);
  const Split split = best_split(sorted);
  const Mask skipped = hn::Or(split.missing(), largest_magnitude(x, B::group) < floats(least));
  fit.scale = hn::IfThenZeroElse(skipped, split.scale());
  fit.shifts = select(skipped, ints(0), split.shifts());
  Mask off_grid = hn::FirstN(df, 0);
  for (std::size_t run = 0; run < fit.runs; ++run) {
    const std::size_t first = run * run_length;
    std::array<Floats, run_length> levels;
    for (std::size_t i = 0; i < run_length; ++i) {
      levels[i] = split.level(sorted.ranks[first + i]);
    }
    fit.points[run] = select(skipped, ints(0), cell_entry<shape>(neighbours, levels.data()));
    off_grid = hn::Or(off_grid, hn::RebindMask(df, fit.points[run] < ints(0)));
    const Runs one{x + first, weights + first, 1, 1, fit.lowest(run), fit.scale};
    choose_points<shape>(neighbours, one, &fit.points[run]);
  }
  Moments sum{floats(0), floats(0)};
  fit.measure(x, weights, floats(1), sum);
  const Mask solvable = hn::And(sum.cross > floats(0), sum.square > floats(0));
  fit.scale = select(hn::And(off_grid, solvable), sum.cross / sum.square, fit.scale);
}

template <class B>
struct BlockFit {
  std::array<Floats, B::elements> weights;
  std::array<ShiftedFit<B>, B::groups> groups;
  std::array<Floats, B::groups> multiples;  // The s of each group.
  Floats d;
  Mask unscaled;  // Such a block keeps its indices, and nothing else.

  // A group whose magnitudes are all below `least` is skipped.
  HWY_INLINE BlockFit(const Floats* x, const Floats* importance, float least) {
    weigh(x, importance, sigma2_of<B>(x, 2), B::elements, weights.data());
    Floats top = floats(0);
    for (std::size_t g = 0; g < B::groups; ++g) {
      fit_group(x + g * B::group, &weights[g * B::group], least, groups[g]);
      top = greater_scale(top, groups[g].scale);
    }
    d = top / floats(2 * top_scale + 1);
    unscaled = top == floats(0);
    for (std::size_t g = 0; g < B::groups; ++g) {
      multiples[g] = nearest_odd(floats(1) / d * groups[g].scale, top_scale);
      groups[g].shifts = select(unscaled, ints(0), groups[g].shifts);
    }
  }
};

void encode_iq1_s(const Floats* x, const Floats* importance, Packed<Iq1S>& out) {
  const BlockFit<Iq1S> fit(x, importance, 1e-12F);
  out.put(Iq1S::d, to_half(fit.d * floats(1.125F)).bits);
  for (std::size_t g = 0; g < Iq1S::groups; ++g) {
    const std::size_t word = Iq1S::words + 2 * g;
    for (std::size_t run = 0; run < 4; ++run) {
      const Ints index = index_of(fit.groups[g].points[run]);
      out.put_code(4 * g + run, index);
      out.put(word, hn::ShiftRight<8>(index), static_cast<int>(3 * run));
    }
    out.put(word, nearest(fit.multiples[g]), 12);
    out.put(word, fit.groups[g].shifts & ints(1), 15);
  }
}

// Its d is fitted once more, to all that is stored.
void encode_iq1_m(const Floats* x, const Floats* importance, Packed<Iq1M>& out) {
  const BlockFit<Iq1M> fit(x, importance, 1e-7F);
  Moments sum{floats(0), floats(0)};
  for (std::size_t g = 0; g < Iq1M::groups; ++g) {
    const ShiftedFit<Iq1M>& group = fit.groups[g];
    for (std::size_t run = 0; run < 2; ++run) {
      const Ints index = index_of(group.points[run]);
      out.put_code(2 * g + run, select(group.down(run), index | ints(1 << 11), index));
    }
    out.put(Iq1M::words + g / 4 * 2, nearest(fit.multiples[g]), static_cast<int>(g % 4 * 3));
    const Floats times = fit.multiples[g] * floats(2) + floats(1);
    group.measure(x + g * Iq1M::group, &fit.weights[g * Iq1M::group], times, sum);
  }
  const Floats d =
      select(hn::AndNot(fit.unscaled, sum.square > floats(0)), sum.cross / sum.square, fit.d);
  const Ints bits = to_half(d * floats(1.1125F)).bits;
  for (std::size_t k = 0; k < 4; ++k) {
    out.put(Iq1M::words + 2 * k, hn::ShiftRightSame(bits, static_cast<int>(4 * k)) & ints(0xF), 12);
  }
}

constexpr std::array table{weighted_encoder<Iq1S, encode_iq1_s, Importance::Required>,
                           weighted_encoder<Iq1M, encode_iq1_m>};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(iq1_encoders)
#endif
