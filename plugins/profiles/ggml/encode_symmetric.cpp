// Encoders for q3_k and q6_k. Each group gets a scale, x = scale * level, by a search; the scales
// are quantized in turn; then the codes are chosen against those.
// With importance, a block of q4_0 or q5_0 is searched as one such group.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_symmetric.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/level_search-inl.hpp"
#include "ggml/weighted-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

// What the search leaves for a block.
template <class B>
struct Fits {
  std::array<GroupFit, B::groups> groups;
  std::array<Floats, B::elements> levels;

  HWY_INLINE void search(const Floats* x, std::size_t g, const Floats* weights) {
    search_gains<B::group>(x + g * B::group, weights, B::zero, groups[g], &levels[g * B::group]);
  }

  HWY_INLINE void get_scales(Floats* scales) const {
    for (std::size_t g = 0; g < B::groups; ++g) {
      scales[g] = groups[g].scale;
    }
  }

  // Under a scale of zero any code would do. ggml leaves those of the search, or code 0 in a
  // skipped group. Every code is 0 in the `blank` lanes.
  HWY_INLINE void put_codes(const Floats* x, std::size_t g, Floats scale, Mask blank,
                            Packed<B>& out) const {
    const Mask vanished = hn::Or(scale == floats(0), blank);
    const Mask cleared = hn::Or(hn::And(vanished, groups[g].skipped), blank);
    HWY_UNROLL(16)
    for (std::size_t k = 0; k < B::group; ++k) {
      const std::size_t i = g * B::group + k;
      const Ints level = nearest(select(vanished, levels[i], x[i] / scale), -B::zero, B::zero - 1);
      out.put_code(i, select(cleared, ints(0), level + ints(B::zero)));
    }
  }
};

// In this type alone, importance is the weight as it is.
void encode_q6_k(const Floats* x, const Floats* importance, Packed<Q6K>& out) {
  Fits<Q6K> fits;
  for (std::size_t g = 0; g < Q6K::groups; ++g) {
    if (importance != nullptr) {
      fits.search(x, g, importance + g * Q6K::group);
    } else {
      std::array<Floats, Q6K::group> squares;
      weigh(x + g * Q6K::group, nullptr, floats(0), Q6K::group, squares.data());
      fits.search(x, g, squares.data());
    }
  }
  std::array<Floats, Q6K::groups> scales;
  fits.get_scales(scales.data());
  const Floats peak = extreme(scales.data(), Q6K::groups);
  const Mask blank = hn::Abs(peak) < floats(negligible);  // Such a block is all zero bytes.
  const Floats gain = floats(-128) / peak;
  const Half d = to_half(hn::IfThenZeroElse(blank, floats(1) / gain));
  out.put(Q6K::d, d.bits);
  for (std::size_t g = 0; g < Q6K::groups; ++g) {
    const Ints wanted = hn::Min(nearest(gain * scales[g]), ints(127));
    const Ints multiple = select(blank, ints(0), wrap_to_i8(wanted));
    out.put(Q6K::scales, g, multiple);
    fits.put_codes(x, g, d.value * to_floats(multiple), blank, out);
  }
}

constexpr int scale_zero = Q3K::Scales::zero;

// Both give d, and the code of each group's scale.
HWY_INLINE Floats fit_q3_k(const Floats* x, Fits<Q3K>& fits, Ints* codes) {
  search_levels(x, fits.groups.data(), fits.levels.data());
  std::array<Floats, Q3K::groups> scales;
  fits.get_scales(scales.data());
  const Floats peak = extreme(scales.data(), Q3K::groups);
  const Mask unscaled = peak == floats(0);
  const Floats gain = floats(-scale_zero) / peak;
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    const Ints wanted = wrap_to_i8(nearest(gain * scales[g])) + ints(scale_zero);
    codes[g] =
        select(unscaled, ints(0), hn::Min(hn::Max(wanted, ints(0)), ints(2 * scale_zero - 1)));
  }
  return hn::IfThenZeroElse(unscaled, floats(1) / gain);
}

HWY_INLINE Floats fit_weighted_q3_k(const Floats* x, const Floats* importance, Fits<Q3K>& fits,
                                    Ints* codes) {
  const Floats sigma2 = sigma2_of<Q3K>(x, 2);
  std::array<Floats, Q3K::groups> group_weights;
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    std::array<Floats, Q3K::group> weights;
    weigh(x + g * Q3K::group, importance + g * Q3K::group, sigma2, Q3K::group, weights.data());
    group_weights[g] = sum_of(weights.data(), Q3K::group);
    fits.search(x, g, weights.data());
  }
  std::array<Floats, Q3K::groups> scales;
  std::array<Floats, Q3K::groups> multiples;
  GroupFit d;
  fits.get_scales(scales.data());
  search_gains<Q3K::groups>(scales.data(), group_weights.data(), scale_zero, d, multiples.data());
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    codes[g] = code_of(d, multiples[g], scale_zero);
  }
  return d.scale;
}

void encode_q3_k(const Floats* x, const Floats* importance, Packed<Q3K>& out) {
  Fits<Q3K> fits;
  std::array<Ints, Q3K::groups> codes;
  const Half d =
      to_half(importance != nullptr ? fit_weighted_q3_k(x, importance, fits, codes.data())
                                    : fit_q3_k(x, fits, codes.data()));
  out.put(Q3K::d, d.bits);
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    out.put_code<Q3K::Scales>(g, codes[g]);
    fits.put_codes(x, g, d.value * to_floats(codes[g] - ints(scale_zero)), hn::FirstN(df, 0), out);
  }
}

template <class B>
void encode_one_scale(const Floats* x, const Floats* weights, Packed<B>& out) {
  Fits<B> fits;
  fits.search(x, 0, weights);
  out.put(B::d, to_half(fits.groups[0].scale).bits);
  for (std::size_t i = 0; i < B::elements; ++i) {
    out.put_code(i, code_of(fits.groups[0], fits.levels[i], B::zero));
  }
}

constexpr std::array table{
    weighted_encoder<Q3K, encode_q3_k>,
    weighted_encoder<Q6K, encode_q6_k>,
    row_encoder<Q4_0, encode_one_scale<Q4_0>>,
    row_encoder<Q5_0, encode_one_scale<Q5_0>>,
};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(symmetric_encoders)
#endif
