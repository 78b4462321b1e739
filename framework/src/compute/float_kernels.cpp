// Rounding is done in integers, since Highway's own demotions truncate on some targets.
//
// Only Highway's headers are used. Its shared library calibrates a timer when it is loaded, which
// would cost every command milliseconds, so the target is chosen here.
#include "compute/float_kernels.hpp"

#include <array>
#include <vector>

#ifdef __x86_64__
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_BMI2_FMA
#define HWY_DISABLE_F16C
#else
#define HWY_COMPILE_ONLY_STATIC
#endif
#define HWY_IS_DEBUG_BUILD 0

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/float_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace zt::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t most_lanes = 16;
using Floats = hn::CappedTag<float, most_lanes>;
using Words = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Words>;

constexpr std::uint32_t f32_infinity = 0x7f800000;

HWY_INLINE Vector all(std::uint32_t word) {
  return hn::Set(Words(), static_cast<std::int32_t>(word));
}
HWY_INLINE Vector magnitude_of(Vector word) { return hn::And(word, all(0x7fffffff)); }

// Each lane holds the bits of one element, whatever its width.
HWY_INLINE Vector load(const float* in) { return hn::BitCast(Words(), hn::LoadU(Floats(), in)); }
HWY_INLINE Vector load(const std::uint16_t* in) {
  return hn::PromoteTo(Words(), hn::LoadU(hn::Rebind<std::uint16_t, Words>(), in));
}
HWY_INLINE void store(Vector word, float* out) {
  hn::StoreU(hn::BitCast(Floats(), word), Floats(), out);
}
template <class Code>
HWY_INLINE void store(Vector code, Code* out) {
  const hn::Rebind<Code, Words> codes;
  hn::StoreU(hn::DemoteTo(codes, code), codes, out);
}

template <class In, class Out, class Convert>
HWY_INLINE void convert_all(const In* in, std::size_t count, Out* out, Convert convert) {
  const std::size_t lanes = hn::Lanes(Words());
  std::size_t done = 0;
  for (; done + lanes <= count; done += lanes) {
    store(convert(load(in + done)), out + done);
  }
  std::array<In, most_lanes> last_in{};
  std::array<Out, most_lanes> last_out{};
  std::copy(in + done, in + count, last_in.begin());
  store(convert(load(last_in.data())), last_out.data());
  std::copy_n(last_out.begin(), count - done, out + done);
}

struct WidenBf16 {
  HWY_INLINE Vector operator()(Vector code) const { return hn::ShiftLeft<16>(code); }
};

struct WidenF16 {
  HWY_INLINE Vector operator()(Vector code) const {
    using sdk::f16;
    const Vector magnitude = hn::And(code, all(f16.sign_bit() - 1));
    const Vector normal = hn::Add(hn::ShiftLeft<f16.dropped_bits()>(magnitude), all(f16.rebias()));
    const auto small = hn::Mul(hn::ConvertTo(Floats(), magnitude), hn::Set(Floats(), 0x1p-24F));
    Vector word = hn::IfThenElse(hn::Lt(magnitude, all(1U << f16.mantissa_bits)),
                                 hn::BitCast(Words(), small), normal);
    word =
        hn::Or(word, hn::IfThenElseZero(hn::Gt(magnitude, all(f16.largest())), all(f32_infinity)));
    return hn::Or(word, hn::ShiftLeft<16>(hn::Xor(code, magnitude)));
  }
};

// A bf16 has the exponents of an f32, so a carry out of the mantissa is all the care that it needs.
struct NarrowBf16 {
  HWY_INLINE Vector operator()(Vector word) const {
    using sdk::bf16;
    const hn::RebindToUnsigned<Words> bits;
    const auto top = [&](Vector v) HWY_ATTR {
      return hn::BitCast(Words(), hn::ShiftRight<16>(hn::BitCast(bits, v)));
    };
    const Vector cut = top(word);
    const Vector code = top(hn::Add(hn::Add(word, all(bf16.below_half())), hn::And(cut, all(1))));
    const Vector nan = hn::Or(hn::And(cut, all(bf16.sign_bit())), all(bf16.nan()));
    return hn::IfThenElse(hn::Gt(magnitude_of(word), all(f32_infinity)), nan, code);
  }
};

// As sdk::Minifloat::encode.
struct Narrow {
  HWY_INLINE Vector operator()(Vector word) const {
    const Vector magnitude = magnitude_of(word);
    const Vector finite = hn::Min(magnitude, all(f32_infinity));
    Vector code = hn::IfThenElse(hn::Lt(finite, all(format.smallest_normal())), subnormal(finite),
                                 hn::Min(normal(finite), all(overflow)));
    code = hn::IfThenElse(hn::Gt(magnitude, all(f32_infinity)), all(nan), code);
    const Vector sign = hn::And(hn::BroadcastSignBit(word), all(format.sign_bit()));
    return hn::Or(code, hn::IfThenZeroElse(hn::Lt(code, all(least_signed)), sign));
  }
  HWY_INLINE Vector normal(Vector magnitude) const {
    const auto shift = static_cast<int>(format.dropped_bits());
    const Vector odd = hn::And(hn::ShiftRightSame(magnitude, shift), all(1));
    const Vector rebiased = hn::Add(magnitude, all(format.below_half() - format.rebias()));
    return hn::ShiftRightSame(hn::Add(rebiased, odd), shift);
  }
  HWY_INLINE Vector subnormal(Vector magnitude) const {
    const Vector anchor = all(format.subnormal_anchor());
    const auto sum = hn::Add(hn::BitCast(Floats(), magnitude), hn::BitCast(Floats(), anchor));
    return hn::Sub(hn::BitCast(Words(), sum), anchor);
  }

  sdk::Minifloat format = sdk::f16;
  std::uint32_t overflow = format.overflow();
  std::uint32_t nan = format.nan();
  std::uint32_t least_signed = format.specials == sdk::Minifloat::Specials::NegativeZeroNan ? 1 : 0;
};

template <class Convert, class In, class Out>
void convert_by(const In* in, std::size_t count, Out* out) {
  convert_all(in, count, out, Convert());
}
void f32_to_fp8(const sdk::Minifloat& format, const float* in, std::size_t count,
                std::uint8_t* out) {
  convert_all(in, count, out, Narrow{format});
}

// The bits of magnitudes are in the order of their values, with NaN above infinity.
Magnitudes magnitudes(const float* in, std::size_t count, float threshold) {
  const std::size_t lanes = hn::Lanes(Words());
  const auto least = std::max(std::bit_cast<std::uint32_t>(threshold), 1U);
  Vector largest = all(0);
  Vector zeros = all(0);
  Vector below = all(0);
  const std::size_t whole = count / lanes * lanes;
  std::array<float, most_lanes> last{};
  std::copy(in + whole, in + count, last.begin());
  for (std::size_t at = 0; at <= whole; at += lanes) {
    const Vector magnitude = magnitude_of(load(at < whole ? in + at : last.data()));
    largest = hn::Max(largest, magnitude);
    zeros = hn::Sub(zeros, hn::VecFromMask(Words(), hn::Eq(magnitude, all(0))));
    below = hn::Sub(below, hn::VecFromMask(Words(), hn::Lt(magnitude, all(least))));
  }
  const auto zero_count = static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(Words(), zeros)));
  return {std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Words(), largest))),
          static_cast<std::uint32_t>(whole + lanes) - zero_count,
          static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(Words(), below))) - zero_count};
}

}  // namespace

FloatKernels kernels() {
  return {hwy::TargetName(HWY_TARGET),
          convert_by<WidenF16>,
          convert_by<WidenBf16>,
          convert_by<Narrow>,
          convert_by<NarrowBf16>,
          f32_to_fp8,
          magnitudes};
}

}  // namespace zt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace zt {

std::span<const FloatKernels> float_kernel_targets() {
  static const std::vector<FloatKernels> targets = [] {
    std::vector<FloatKernels> runnable;
#if HWY_TARGETS & HWY_AVX3
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
      runnable.push_back(N_AVX3::kernels());
    }
#endif
#if HWY_TARGETS & HWY_AVX2
    if (__builtin_cpu_supports("avx2")) {
      runnable.push_back(N_AVX2::kernels());
    }
#endif
    runnable.push_back(HWY_STATIC_DISPATCH(kernels)());
    return runnable;
  }();
  return targets;
}

}  // namespace zt
#endif
