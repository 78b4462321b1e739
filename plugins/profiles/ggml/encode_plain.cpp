// Encoders that take a block's scale straight from its extremes, with no search.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_plain.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include <numbers>

#include "ggml/arithmetic-inl.hpp"
#include "ggml/codebooks.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

// The extreme value gets code 0, so the scale has the opposite sign.
template <class B>
HWY_INLINE void encode_centred(const Floats* x, Packed<B>& out) {
  const Floats d = extreme(x, B::elements) / floats(-B::zero);
  const Floats inverse = inverse_or_zero(d);
  out.put(B::d, to_half(d).bits);
  HWY_UNROLL(32)
  for (std::size_t i = 0; i < B::elements; ++i) {
    const Ints code = truncated_byte(x[i] * inverse + floats(B::zero + 0.5F));
    out.put_code(i, hn::Min(code, ints(largest_code<B>())));
  }
}

template <class B>
HWY_INLINE void encode_offset(const Floats* x, Packed<B>& out) {
  const auto [least, most] = range_of(x, B::elements);
  const Floats d = (most - least) / floats(largest_code<B>());
  const Floats inverse = inverse_or_zero(d);
  out.put(B::d, to_half(d).bits);
  out.put(B::m, to_half(least).bits);
  HWY_UNROLL(32)
  for (std::size_t i = 0; i < B::elements; ++i) {
    out.put_code(i, truncated_byte((x[i] - least) * inverse + floats(0.5F)));
  }
}

HWY_INLINE void encode_q8_0(const Floats* x, Packed<Q8_0>& out) {
  const Floats d = hn::Abs(extreme(x, Q8_0::elements)) / floats(127);
  const Floats inverse = inverse_or_zero(d);
  out.put(Q8_0::d, to_half(d).bits);
  // Ties go away from zero. Adding a whole half would also carry the float just below a tie.
  const Floats almost_half = floats(0x1.fffffep-2F);
  HWY_UNROLL(32)
  for (std::size_t i = 0; i < Q8_0::elements; ++i) {
    const Floats v = x[i] * inverse;
    out.put_code(i, truncated_byte(v + hn::CopySignToAbs(almost_half, v)));
  }
}

// floor(log2f(v)) for v > 0. Just below a power of two the f32 logarithm rounds up to the integer;
// there the tangent is close enough to round the same way, with no call into a C library.
HWY_INLINE Ints floor_of_rounded_log2(Floats v) {
  const Mask subnormal = v < floats(0x1p-126F);
  const Ints bits = bits_of(select(subnormal, v * floats(0x1p24F), v));
  const Ints exponent = hn::ShiftRight<23>(bits) - select(subnormal, ints(127 + 24), ints(127));
  const Floats mantissa = from_bits((bits & ints(mantissa_bits)) | bits_of(floats(1)));
  const Floats next = to_floats(exponent + ints(1));
  const Floats tangent = next + (mantissa - floats(2)) * floats(std::numbers::log2e_v<float> / 2);
  return select(tangent == next, exponent + ints(1), exponent);
}

// The nearest E2M1 code; a tie goes to the smaller magnitude, and zero has no sign.
HWY_INLINE Ints nearest_fp4(Floats x, Floats unit) {
  const Floats magnitude = hn::Abs(x);
  const Ints sign = hn::ShiftRight<28>(bits_of(x)) & ints(8);
  Floats least_error = magnitude;
  Ints code = ints(0);
  HWY_UNROLL(7)
  for (std::size_t k = 1; k < 8; ++k) {
    const Floats error = hn::Abs(floats(fp4_levels[k]) * unit - magnitude);
    code = select(error < least_error, sign | ints(static_cast<int>(k)), code);
    least_error = lesser(least_error, error);
  }
  return code;
}

HWY_INLINE void encode_mxfp4(const Floats* x, Packed<Mxfp4>& out) {
  const Floats largest = hn::Abs(extreme(x, Mxfp4::elements));
  // E2M1 reaches 2^2. Below 2^-125 the byte wraps around, as ggml's does.
  const Ints biased = (floor_of_rounded_log2(largest) + ints(127 - 2)) & ints(0xFF);
  const Ints e = select(largest > floats(0), biased, ints(0));
  // 2^(e - 128), since fp4_levels are doubled.
  const Ints subnormal = hn::ShiftLeft<21>(e + ints(1));
  const Floats unit =
      from_bits(hn::IfThenElse(e < ints(2), subnormal, hn::ShiftLeft<23>(e - ints(1))));
  out.put(Mxfp4::e, e);
  for (std::size_t i = 0; i < Mxfp4::elements; ++i) {
    out.put_code(i, nearest_fp4(x[i], unit));
  }
}

constexpr std::array table{
    encoder<Q4_0, encode_centred<Q4_0>>, encoder<Q5_0, encode_centred<Q5_0>>,
    encoder<Q4_1, encode_offset<Q4_1>>,  encoder<Q5_1, encode_offset<Q5_1>>,
    encoder<Q8_0, encode_q8_0>,          encoder<Mxfp4, encode_mxfp4>,
};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(plain_encoders)
#endif
