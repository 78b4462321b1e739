// The roundings and selections of ggml's encoders, lane by lane.
//
// Tiny or huge weights make infinities and NaNs along the way, and those decide output bits too.
// So nothing here leans on what targets disagree about: float Min and Max of NaNs or signed zeros,
// conversions out of range, or Highway's f16.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_ARITHMETIC_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_ARITHMETIC_INL
#undef ZT_GGML_ARITHMETIC_INL
#else
#define ZT_GGML_ARITHMETIC_INL
#endif

#include "ggml/batch-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {

// A group whose largest magnitude is below this counts as all zero.
constexpr float negligible = 1e-15F;

// Adding this rounds a float to an integer, and leaves that in the mantissa, offset by 2^22.
constexpr float rounder = 0x1.8p23F;
constexpr std::int32_t mantissa_bits = 0x007FFFFF;
constexpr std::int32_t exponent_bits = 0x7F800000;

HWY_INLINE Ints bits_of(Floats v) { return hn::BitCast(di, v); }
HWY_INLINE Floats from_bits(Ints bits) { return hn::BitCast(df, bits); }
HWY_INLINE Floats to_floats(Ints v) { return hn::ConvertTo(df, v); }

HWY_INLINE Floats select(Mask mask, Floats yes, Floats no) { return hn::IfThenElse(mask, yes, no); }
HWY_INLINE Ints select(Mask mask, Ints yes, Ints no) {
  return hn::IfThenElse(hn::RebindMask(di, mask), yes, no);
}

// On a tie or a NaN these keep `held`.
HWY_INLINE Floats lesser(Floats held, Floats v) { return select(v < held, v, held); }
HWY_INLINE Floats greater(Floats held, Floats v) { return select(v > held, v, held); }

HWY_INLINE Floats inverse_or_zero(Floats v) {
  return hn::IfThenZeroElse(v == floats(0), floats(1) / v);
}

struct Range {
  Floats least;
  Floats most;
};

HWY_INLINE Range range_of(const Floats* x, std::size_t count) {
  Range range{x[0], x[0]};
  for (std::size_t i = 1; i < count; ++i) {
    range = {lesser(range.least, x[i]), greater(range.most, x[i])};
  }
  return range;
}

// The first value of the greatest magnitude, with its sign; +0 if there is none above zero.
HWY_INLINE Floats extreme(const Floats* x, std::size_t count) {
  Floats found = floats(0);
  Floats magnitude = floats(0);
  for (std::size_t i = 0; i < count; ++i) {
    const Mask larger = hn::Abs(x[i]) > magnitude;
    found = select(larger, x[i], found);
    magnitude = select(larger, hn::Abs(x[i]), magnitude);
  }
  return found;
}

// Of finite values.
HWY_INLINE Floats largest_magnitude(const Floats* x, std::size_t count) {
  Floats largest = floats(0);
  for (std::size_t i = 0; i < count; ++i) {
    largest = hn::Max(largest, hn::Abs(x[i]));
  }
  return largest;
}

// To nearest, ties to even. Past 2^22 the result is whatever the mantissa holds, as in ggml.
HWY_INLINE Ints nearest(Floats v) {
  return (bits_of(v + floats(rounder)) & ints(mantissa_bits)) - ints(1 << 22);
}

HWY_INLINE Ints nearest(Floats v, int low, int high) {
  return hn::Min(hn::Max(nearest(v), ints(low)), ints(high));
}

// The same as a float, without a conversion: the mantissa goes back under the rounder's exponent.
HWY_INLINE Floats nearest_level(Floats v, int low, int high) {
  const Ints sum =
      hn::OrAnd(bits_of(floats(0x1p23F)), bits_of(v + floats(rounder)), ints(mantissa_bits));
  const Ints origin = bits_of(floats(rounder));
  return from_bits(hn::Min(hn::Max(sum, origin + ints(low)), origin + ints(high))) -
         floats(rounder);
}

// The low byte of v rounded toward zero; 0 for an infinity or a NaN.
HWY_INLINE Ints truncated_byte(Floats v) {
  return bits_of(hn::Trunc(v) + floats(rounder)) & ints(0xFF);
}

HWY_INLINE Ints wrap_to_i8(Ints v) { return hn::ShiftRight<24>(hn::ShiftLeft<24>(v)); }

struct Half {
  Ints bits;
  Floats value;  // What a decoder will read back.
};

// To f16, ties to even. A NaN becomes the one that x86 makes, whose sign is set.
HWY_INLINE Half to_half(Floats v) {
  const Floats overflow = floats(0x1p16F);
  const Floats magnitude = lesser(overflow, hn::Abs(v));
  const Ints lowest_binade = bits_of(floats(0x1p-14F));
  const Ints binade = hn::Max(bits_of(magnitude) & ints(exponent_bits), lowest_binade);
  // In a sum with this, the last place of an f32 is the last place of the f16.
  const Floats anchor = from_bits(binade) * floats(0x1p13F);
  const Floats sum = magnitude + anchor;
  const Ints code = bits_of(sum) - bits_of(anchor) + hn::ShiftRight<13>(binade - lowest_binade);
  const Ints sign = hn::ShiftRight<16>(bits_of(v)) & ints(0x8000);
  const Floats rounded = select(sum - anchor < overflow, sum - anchor, hn::Inf(df));
  return {select(hn::IsNaN(v), ints(0xFE00), code | sign), hn::CopySignToAbs(rounded, v)};
}

// The weighted sums of a least-squares fit of x = scale * level.
struct Moments {
  Floats cross;   // of weight * x * level
  Floats square;  // of weight * level^2
};

HWY_INLINE Moments operator+(const Moments& a, const Moments& b) {
  return {a.cross + b.cross, a.square + b.square};
}

HWY_INLINE Moments operator-(const Moments& a, const Moments& b) {
  return {a.cross - b.cross, a.square - b.square};
}

// What one element adds to a fit. ggml multiplies in either order, and the roundings differ.
HWY_INLINE Moments share(Floats x, Floats weight, Floats level) {
  return {weight * x * level, weight * level * level};
}

HWY_INLINE Moments share_level_first(Floats x, Floats weight, Floats level) {
  return {weight * level * x, weight * level * level};
}

// The best fit among those offered. A fit is better when it explains more: cross^2 / square.
struct BestFit {
  Floats scale;
  Floats explained;

  // Returns the lanes that took it.
  HWY_INLINE Mask offer(const Moments& fit) {
    const Mask better =
        hn::And(fit.square > floats(0), fit.cross * fit.cross > explained * fit.square);
    const Floats candidate = fit.cross / fit.square;
    scale = select(better, candidate, scale);
    explained = select(better, candidate * fit.cross, explained);
    return better;
  }
};

}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
