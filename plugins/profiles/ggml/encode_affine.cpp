// Encoders for q2_k, q4_k and q5_k. Each group gets a line, x = scale * code + offset, by a search;
// the scales and offsets are quantized in turn; then the codes are chosen against those.
// With importance, a block of q4_1 or q5_1 is searched as one such group.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_affine.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/line_search-inl.hpp"
#include "ggml/unit_search-inl.hpp"
#include "ggml/weighted-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

template <class B>
constexpr Search weighted_search{largest_code<B>(), -0.9F, 0.05F, 37};

template <class B>
constexpr Search unweighted_search{largest_code<B>(), -0.5F, 0.1F, 16};
template <>
constexpr Search unweighted_search<Q4K>{largest_code<Q4K>(), -1.0F, 0.1F, 21};

template <class B>
constexpr bool is_q2_k = std::is_same_v<B, Q2K>;
template <class B>
constexpr int largest_multiple = is_q2_k<B> ? 15 : 63;

template <class B, class T>
using PerGroup = std::array<T, B::groups>;

// The scales or the minimums of a block's groups, as multiples of its d or m.
template <class B>
struct Multiples {
  Floats unit;
  PerGroup<B, Ints> of;  // Bytes, which may be too large for their fields.
};

// Without importance, the largest gets the largest multiple.
template <class B>
HWY_INLINE void to_multiples(const PerGroup<B, Floats>& values, const Floats* weights,
                             Multiples<B>& out) {
  if (weights != nullptr) {
    out.unit =
        UnitSearch(values.data(), weights, B::groups, largest_multiple<B>).run(out.of.data());
    return;
  }
  Floats top = floats(0);
  for (const Floats& value : values) {
    top = greater(top, value);
  }
  const Floats limit = floats(largest_multiple<B>);
  const Floats gain = hn::IfThenElseZero(top > floats(0), limit / top);
  out.unit = top / limit;
  for (std::size_t g = 0; g < B::groups; ++g) {
    out.of[g] = nearest(gain * values[g]) & ints(0xFF);
  }
}

struct Stored {
  Ints scale;
  Ints minimum;
};

// As in ggml, a multiple that is too large spills into the other fields of its bytes.
template <class B>
HWY_INLINE void put_multiples(std::size_t group, Ints scale, Ints minimum, Packed<B>& out) {
  if constexpr (is_q2_k<B>) {
    out.put(B::scales, group, scale | hn::ShiftLeft<4>(minimum));
  } else if (const std::size_t byte = B::scales + group % 4; group < 4) {
    out.put(byte, scale);
    out.put(byte + 4, minimum);
  } else {
    out.put(byte, hn::ShiftRight<4>(scale) & ints(3), 6);
    out.put(byte + 4, hn::ShiftRight<4>(minimum) & ints(3), 6);
    out.put(byte + 8, (scale & ints(0xF)) | hn::ShiftLeft<4>(minimum & ints(0xF)));
  }
}

// What a decoder will read.
template <class B>
HWY_INLINE Stored get_multiples(std::size_t group, const Packed<B>& out) {
  if constexpr (is_q2_k<B>) {
    const Ints both = out.get(B::scales.byte(group));
    return {both & ints(0xF), hn::ShiftRight<4>(both)};
  } else {
    const std::size_t byte = B::scales + group % 4;
    const Ints scale = out.get(byte);
    const Ints minimum = out.get(byte + 4);
    const Ints rests = out.get(byte + 8);
    if (group < 4) {
      return {scale & ints(63), minimum & ints(63)};
    }
    return {(hn::ShiftRight<2>(scale) & ints(0x30)) | (rests & ints(0xF)),
            (hn::ShiftRight<2>(minimum) & ints(0x30)) | hn::ShiftRight<4>(rests)};
  }
}

// Errors count by |x| |error| in q2_k, and otherwise by (rms + |x|) error^2.
template <class B>
HWY_INLINE void fit_unweighted(const Floats* x, Floats* weights, Fit* fits) {
  for (std::size_t first = 0; first < B::elements; first += B::group) {
    const Floats base =
        is_q2_k<B> ? floats(0) : hn::Sqrt(sum_of_squares(x + first, B::group) / floats(B::group));
    for (std::size_t i = first; i < first + B::group; ++i) {
      weights[i] = base + hn::Abs(x[i]);
    }
  }
  constexpr Error kind = is_q2_k<B> ? Error::Absolute : Error::Squared;
  fit_lines<B::group, kind>(x, weights, B::groups, unweighted_search<B>, fits);
}

template <class B>
HWY_INLINE void put_codes(const Floats* x, const Fit* fits, Floats d, Floats m, Packed<B>& out) {
  for (std::size_t g = 0; g < B::groups; ++g) {
    const Grid& grid = fits[g].grid;
    const Stored stored = get_multiples(g, out);
    const Floats scale = d * to_floats(stored.scale);
    const Floats minimum = m * to_floats(stored.minimum);
    // Under a scale of zero any code would do; ggml leaves those of the search.
    const Mask vanished = scale == floats(0);
    for (std::size_t i = g * B::group; i < (g + 1) * B::group; ++i) {
      const Floats v = select(vanished, grid.gain * (x[i] - grid.origin), (x[i] + minimum) / scale);
      out.put_code(i, nearest(v, 0, largest_code<B>()));
    }
  }
}

template <class B>
void encode_affine(const Floats* x, const Floats* importance, Packed<B>& out) {
  const bool weighted = importance != nullptr;
  std::array<Floats, B::elements> weights;
  PerGroup<B, Fit> fits;
  if (weighted) {
    weigh(x, importance, sigma2_of<B>(x, is_q2_k<B> ? 1 : 2), B::elements, weights.data());
    fit_lines<B::group, Error::Squared>(x, weights.data(), B::groups, weighted_search<B>,
                                        fits.data());
  } else {
    fit_unweighted<B>(x, weights.data(), fits.data());
  }

  PerGroup<B, Floats> fitted_scales;
  PerGroup<B, Floats> fitted_minimums;
  PerGroup<B, Floats> group_weights;
  for (std::size_t g = 0; g < B::groups; ++g) {
    fitted_scales[g] = fits[g].line.scale;
    fitted_minimums[g] = hn::Neg(fits[g].line.offset);
    group_weights[g] = sum_of(&weights[g * B::group], B::group);
  }
  Multiples<B> scales;
  Multiples<B> minimums;
  to_multiples(fitted_scales, weighted ? group_weights.data() : nullptr, scales);
  to_multiples(fitted_minimums, weighted ? group_weights.data() : nullptr, minimums);

  const bool spills = is_q2_k<B> || (weighted && std::is_same_v<B, Q4K>);
  const Ints cap = ints(spills ? 0xFF : largest_multiple<B>);
  for (std::size_t g = 0; g < B::groups; ++g) {
    put_multiples(g, hn::Min(scales.of[g], cap), hn::Min(minimums.of[g], cap), out);
  }
  const Half d = to_half(scales.unit);
  const Half m = to_half(minimums.unit);
  out.put(B::d, d.bits);
  out.put(B::m, m.bits);
  put_codes(x, fits.data(), d.value, m.value, out);
}

template <class B>
void encode_one_line(const Floats* x, const Floats* weights, Packed<B>& out) {
  Fit fit;
  fit_lines<B::elements, Error::Squared>(x, weights, 1, weighted_search<B>, &fit);
  out.put(B::d, to_half(fit.line.scale).bits);
  out.put(B::m, to_half(fit.line.offset).bits);
  for (std::size_t i = 0; i < B::elements; ++i) {
    out.put_code(i, nearest(fit.grid.gain * (x[i] - fit.grid.origin), 0, largest_code<B>()));
  }
}

constexpr std::array table{
    weighted_encoder<Q2K, encode_affine<Q2K>>, weighted_encoder<Q4K, encode_affine<Q4K>>,
    weighted_encoder<Q5K, encode_affine<Q5K>>, row_encoder<Q4_1, encode_one_line<Q4_1>>,
    row_encoder<Q5_1, encode_one_line<Q5_1>>,
};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(affine_encoders)
#endif
