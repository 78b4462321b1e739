// Encoders for iq4_nl and iq4_xs, whose 16 levels are unevenly spaced. Each group of 32 gets a
// scale by least squares weighted with x^2, from 16 trial gains.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_iq4.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/arithmetic-inl.hpp"
#include "ggml/codebooks.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

constexpr std::size_t group = 32;

// results[k], for the level k that is nearest to v. A tie goes up, and a NaN to the top.
template <class T>
HWY_INLINE auto at_nearest(Floats v, const std::array<T, 16>& results) {
  const hn::ScalableTag<T> d;
  auto found = hn::Set(d, results.back());
  HWY_UNROLL(15)
  for (std::size_t k = 15; k > 0; --k) {
    const float midpoint = static_cast<float>(iq4_levels[k - 1] + iq4_levels[k]) / 2;
    found = select(v < floats(midpoint), hn::Set(d, results[k - 1]), found);
  }
  return found;
}

constexpr std::array<std::int32_t, 16> codes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr auto levels = [] {
  std::array<float, 16> widened{};
  std::copy(iq4_levels.begin(), iq4_levels.end(), widened.begin());
  return widened;
}();

HWY_INLINE Moments measure(const Floats* x, Floats gain) {
  Moments sum{floats(0), floats(0)};
  for (std::size_t i = 0; i < group; ++i) {
    const Floats level = at_nearest(gain * x[i], levels);
    const Floats weighted = x[i] * x[i] * level;
    sum = {sum.cross + weighted * x[i], sum.square + weighted * level};
  }
  return sum;
}

// The first gain takes the extreme value past the top level; the others, to about the bottom one.
HWY_INLINE Floats fit_scale(const Floats* x) {
  const Floats peak = extreme(x, group);
  const Moments first = measure(x, floats(1) / (hn::Neg(peak) / floats(levels[0])));
  const Floats scale = hn::IfThenElseZero(first.square > floats(0), first.cross / first.square);
  BestFit best{scale, scale * first.cross};
  for (int step = -7; step <= 7; ++step) {
    best.offer(measure(x, floats(static_cast<float>(step) + levels[0]) / peak));
  }
  return hn::IfThenZeroElse(hn::Abs(peak) < floats(negligible), best.scale);
}

// Unlike the K types, these choose codes against the scale as it is before rounding to f16.
template <class B>
HWY_INLINE void put_codes(const Floats* x, std::size_t g, Floats scale, Packed<B>& out) {
  const Floats gain = inverse_or_zero(scale);
  for (std::size_t i = g * group; i < (g + 1) * group; ++i) {
    out.put_code(i, at_nearest(gain * x[i], codes));
  }
}

void encode_iq4_nl(const Floats* x, Packed<Iq4Nl>& out) {
  const Floats scale = fit_scale(x);
  out.put(Iq4Nl::d, to_half(scale).bits);
  put_codes(x, 0, scale, out);
}

void encode_iq4_xs(const Floats* x, Packed<Iq4Xs>& out) {
  constexpr int zero = Iq4Xs::Scales::zero;
  std::array<Floats, Iq4Xs::groups> scales;
  for (std::size_t g = 0; g < scales.size(); ++g) {
    scales[g] = fit_scale(x + g * group);
  }
  const Floats d = hn::Neg(extreme(scales.data(), scales.size())) / floats(zero);
  const Floats gain = inverse_or_zero(d);
  out.put(Iq4Xs::d, to_half(d).bits);
  for (std::size_t g = 0; g < scales.size(); ++g) {
    const Ints multiple = nearest(gain * scales[g], -zero, zero - 1);
    out.put_code<Iq4Xs::Scales>(g, multiple + ints(zero));
    put_codes(x, g, d * to_floats(multiple), out);
  }
}

constexpr std::array table{encoder<Iq4Nl, encode_iq4_nl>, encoder<Iq4Xs, encode_iq4_xs>};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(iq4_encoders)
#endif
