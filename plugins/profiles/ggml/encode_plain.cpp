// Encoders that take a block's scale straight from its extremes, with no search.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_plain.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include <numbers>
#include <utility>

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

// As truncated_byte, but to the nearest; ties go away from zero. Adding a whole half would also
// carry the float just below a tie.
HWY_INLINE Ints rounded_byte(Floats v) {
  return truncated_byte(v + hn::CopySignToAbs(floats(0x1.fffffep-2F), v));
}

HWY_INLINE void encode_q8_0(const Floats* x, Packed<Q8_0>& out) {
  const Floats d = largest_magnitude(x, Q8_0::elements) / floats(127);
  const Floats inverse = inverse_or_zero(d);
  out.put(Q8_0::d, to_half(d).bits);
  HWY_UNROLL(32)
  for (std::size_t i = 0; i < Q8_0::elements; ++i) {
    out.put_code(i, rounded_byte(x[i] * inverse));
  }
}

HWY_INLINE void encode_q1_0(const Floats* x, Packed<Q1_0>& out) {
  Floats sum = floats(0);
  for (std::size_t first = 0; first < Q1_0::elements; first += 16) {
    Ints bits = ints(0);
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < 16; ++i) {
      sum = sum + hn::Abs(x[first + i]);
      bits = select(x[first + i] < floats(0), bits, bits | ints(1 << i));
    }
    out.put(Q1_0::low.byte(first), bits);
  }
  out.put(Q1_0::d, to_half(sum / floats(Q1_0::elements)).bits);
}

// Stores the scale of a ternary type, and gives its inverse.
template <class B>
HWY_INLINE Floats put_ternary_scale(const Floats* x, Packed<B>& out) {
  const Floats d = largest_magnitude(x, B::elements);
  out.put(B::d, to_half(d).bits);
  return inverse_or_zero(d);
}

HWY_INLINE Ints ternary_digit(Floats v) { return (rounded_byte(v) + ints(1)) & ints(3); }

HWY_INLINE void encode_tq2_0(const Floats* x, Packed<Tq2_0>& out) {
  const Floats inverse = put_ternary_scale(x, out);
  for (std::size_t i = 0; i < Tq2_0::elements; ++i) {
    out.put_code(i, ternary_digit(x[i] * inverse));
  }
}

HWY_INLINE void encode_tq1_0(const Floats* x, Packed<Tq1_0>& out) {
  const Floats inverse = put_ternary_scale(x, out);
  std::size_t byte = 0;
  for (const auto& [length, digits] :
       {std::pair<std::size_t, std::size_t>{32, 5}, {16, 5}, {4, 4}}) {
    for (std::size_t i = 0; i < length; ++i) {
      Ints number = ints(0);
      for (std::size_t digit = 0; digit < 5; ++digit) {
        const Ints next = digit < digits ? ternary_digit(x[digit * length + i] * inverse) : ints(0);
        number = number + number + number + next;
      }
      // number * 256 / 243, rounded up. 4316 / 2^20 is near enough to 1 / 243.
      out.put(byte++, number + hn::ShiftRight<20>((number * ints(13) + ints(242)) * ints(4316)));
    }
    x += length * digits;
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
  const Floats largest = largest_magnitude(x, Mxfp4::elements);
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

// To unsigned E4M3 as ggml rounds: a tie goes up, a subnormal stays one, and the last binade has
// only its largest number.
HWY_INLINE Ints to_e4m3(Floats v) {
  const Ints subnormal = hn::Min(truncated_byte(v * floats(0x1p9F) + floats(0.5F)), ints(7));
  const Ints normal = hn::ShiftRight<20>(bits_of(v) + ints(1 << 19)) - ints((127 - 7) << 3);
  return select(v < floats(0x1p-6F), subnormal,
                hn::IfThenElse(normal < ints(15 << 3), normal, ints(0x7E)));
}

HWY_INLINE void encode_nvfp4(const Floats* x, Packed<Nvfp4>& out) {
  for (std::size_t g = 0; g < Nvfp4::groups; ++g) {
    const std::size_t first = g * Nvfp4::group;
    const Ints code = to_e4m3(largest_magnitude(x + first, Nvfp4::group) / floats(6));
    // Half the scale, since fp4_levels are doubled.
    const Floats unit =
        select(hn::RebindMask(df, code < ints(8)), to_floats(code) * floats(0x1p-10F),
               from_bits(hn::ShiftLeft<20>(code + ints((127 - 8) << 3))));
    out.put(Nvfp4::scales, g, code);
    for (std::size_t i = first; i < first + Nvfp4::group; ++i) {
      out.put_code(i, nearest_fp4(x[i], unit));
    }
  }
}

constexpr std::array table{
    encoder<Q4_0, encode_centred<Q4_0>>, encoder<Q5_0, encode_centred<Q5_0>>,
    encoder<Q4_1, encode_offset<Q4_1>>,  encoder<Q5_1, encode_offset<Q5_1>>,
    encoder<Q8_0, encode_q8_0>,          encoder<Mxfp4, encode_mxfp4>,
    encoder<Nvfp4, encode_nvfp4>,        encoder<Q1_0, encode_q1_0>,
    encoder<Tq1_0, encode_tq1_0>,        encoder<Tq2_0, encode_tq2_0>,
};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(plain_encoders)
#endif
