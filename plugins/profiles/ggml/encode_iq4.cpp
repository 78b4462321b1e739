// Encoders for iq4_nl and iq4_xs, whose 16 levels are unevenly spaced. Each group of 32 gets a
// scale by weighted least squares, from 16 trial gains.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_iq4.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/codebooks.hpp"
#include "ggml/weighted-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

constexpr std::size_t group = 32;

constexpr float midpoint_above(std::size_t k) {
  return static_cast<float>(iq4_levels[k] + iq4_levels[k + 1]) / 2;
}

using Table = std::array<float, 16>;

// Sixteen even bins, of which the outer two are open. None holds two midpoints, and no midpoint
// is so near an edge that rounding could matter.
constexpr float first_centre = -108.5F;
constexpr float bin_width = 13;

// A number for each level, and the same by bin: below its midpoint, and from there on.
struct ByLevel {
  Table results{};
  Table midpoints{};
  Table below{};
  Table above{};

  template <class T>
  constexpr explicit ByLevel(const std::array<T, 16>& numbers) {
    std::copy(numbers.begin(), numbers.end(), results.begin());
    for (std::size_t bin = 0, k = 0; bin < 16; ++bin) {
      midpoints[bin] = midpoint_above(k);
      below[bin] = results[k];
      above[bin] = results[k + 1];
      const float end = first_centre + (static_cast<float>(bin) + 0.5F) * bin_width;
      k += k < 14 && midpoint_above(k) < end ? 1 : 0;
    }
  }
};

constexpr ByLevel levels(iq4_levels);
constexpr ByLevel codes(Table{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15});
constexpr float lowest_level = iq4_levels[0];

// The number of the level that is nearest to v. A tie goes up, and a NaN to the top.
HWY_INLINE Floats at_nearest(Floats v, const ByLevel& table) {
  if constexpr (lanes == 16) {
    const Floats within =
        hn::Max(lesser(floats(first_centre + 15 * bin_width), v), floats(first_centre));
    const Floats place = (within - floats(first_centre)) * floats(1 / bin_width);
    const auto bin = hn::IndicesFromVec(df, bits_of(place + floats(rounder)) & ints(15));
    return select(v < hn::TableLookupLanes(hn::LoadU(df, table.midpoints.data()), bin),
                  hn::TableLookupLanes(hn::LoadU(df, table.below.data()), bin),
                  hn::TableLookupLanes(hn::LoadU(df, table.above.data()), bin));
  }
  Floats found = floats(table.results.back());
  HWY_UNROLL(15)
  for (std::size_t k = 15; k > 0; --k) {
    found = select(v < floats(midpoint_above(k - 1)), floats(table.results[k - 1]), found);
  }
  return found;
}

HWY_INLINE Moments measure(const Floats* x, const Floats* weights, Floats gain) {
  Moments sum{floats(0), floats(0)};
  for (std::size_t i = 0; i < group; ++i) {
    sum = sum + share_level_first(x[i], weights[i], at_nearest(gain * x[i], levels));
  }
  return sum;
}

// The first gain takes the extreme value past the top level; the others, to about the bottom one.
HWY_INLINE Floats fit_scale(const Floats* x, const Floats* weights) {
  const Floats peak = extreme(x, group);
  const Moments first = measure(x, weights, floats(1) / (hn::Neg(peak) / floats(lowest_level)));
  const Floats scale = hn::IfThenElseZero(first.square > floats(0), first.cross / first.square);
  BestFit best{scale, scale * first.cross};
  for (int step = -7; step <= 7; ++step) {
    best.offer(measure(x, weights, floats(static_cast<float>(step) + lowest_level) / peak));
  }
  return hn::IfThenZeroElse(hn::Abs(peak) < floats(negligible), best.scale);
}

HWY_NOINLINE void fit_scales(const Floats* x, const Floats* importance, std::span<Floats> scales) {
  const std::size_t elements = scales.size() * group;
  const Floats sigma2 = sum_of_squares(x, elements) * floats(2 / static_cast<float>(elements));
  for (std::size_t first = 0; first < elements; first += group) {
    std::array<Floats, group> weights;
    weigh(x + first, importance != nullptr ? importance + first : nullptr, sigma2, group,
          weights.data());
    scales[first / group] = fit_scale(x + first, weights.data());
  }
}

// Unlike the K types, these choose codes against the scale as it is before rounding to f16.
template <class B>
HWY_INLINE void put_codes(const Floats* x, std::size_t g, Floats scale, Packed<B>& out) {
  const Floats gain = inverse_or_zero(scale);
  for (std::size_t i = g * group; i < (g + 1) * group; ++i) {
    out.put_code(i, nearest(at_nearest(gain * x[i], codes)));
  }
}

void encode_iq4_nl(const Floats* x, const Floats* importance, Packed<Iq4Nl>& out) {
  Floats scale;
  fit_scales(x, importance, {&scale, 1});
  out.put(Iq4Nl::d, to_half(scale).bits);
  put_codes(x, 0, scale, out);
}

void encode_iq4_xs(const Floats* x, const Floats* importance, Packed<Iq4Xs>& out) {
  constexpr int zero = Iq4Xs::Scales::zero;
  std::array<Floats, Iq4Xs::groups> scales;
  fit_scales(x, importance, scales);
  const Floats d = hn::Neg(extreme(scales.data(), scales.size())) / floats(zero);
  const Floats gain = inverse_or_zero(d);
  out.put(Iq4Xs::d, to_half(d).bits);
  for (std::size_t g = 0; g < scales.size(); ++g) {
    const Ints multiple = nearest(gain * scales[g], -zero, zero - 1);
    out.put_code<Iq4Xs::Scales>(g, multiple + ints(zero));
    put_codes(x, g, d * to_floats(multiple), out);
  }
}

constexpr std::array table{weighted_encoder<Iq4Nl, encode_iq4_nl>,
                           weighted_encoder<Iq4Xs, encode_iq4_xs>};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(iq4_encoders)
#endif
