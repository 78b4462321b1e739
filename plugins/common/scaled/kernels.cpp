// Only Highway's headers are used, and the target is chosen here: its library takes milliseconds to
// load, and the runtimes, which every conversion loads, have these kernels.
#include "common/scaled/kernels.hpp"

#include <cstring>
#include <vector>

#ifdef __x86_64__
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_BMI2_FMA
#else
#define HWY_COMPILE_ONLY_STATIC
#endif
#define HWY_IS_DEBUG_BUILD 0

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/scaled/kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

#include "common/scaled/packing-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::scaled::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Values = Kernels::Values;

// Calls step(tag, at, block) on the whole vectors of each block, and then on its single lanes.
template <class Step>
HWY_INLINE void over_blocks(std::size_t count, std::size_t size, const Step& step) {
  const std::size_t lanes = hn::Lanes(Floats());
  for (std::size_t at = 0, block = 0; at < count; ++block) {
    const std::size_t end = at + std::min(size, count - at);
    for (; at + lanes <= end; at += lanes) {
      step(Floats(), at, block);
    }
    for (; at < end; ++at) {
      step(hn::CappedTag<float, 1>(), at, block);
    }
  }
}

template <class Tag, class Words>
HWY_INLINE void store_codes(Tag /*floats*/, Words words, std::uint8_t* codes) {
  const hn::Rebind<std::uint8_t, Tag> bytes;
  hn::StoreU(hn::DemoteTo(bytes, words), bytes, codes);
}

// Both small floats are an f16 with fewer bits and another bias:
//
//   f16    s e e e e e m m m m m m m m m m
//   e4m3   s 0 e e e e m m m                   times 2^8
//   e2m1   s 0 0 0 e e m                       times 2^14
template <Code Kind, class Tag>
HWY_INLINE auto load_numbers(Tag d, const std::uint8_t* codes) {
  const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, Tag>(), codes);
  if constexpr (Kind == Code::Unsigned) {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<Tag>(), bytes));
  } else if constexpr (Kind == Code::Signed) {
    const auto numbers = hn::BitCast(hn::Rebind<std::int8_t, Tag>(), bytes);
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<Tag>(), numbers));
  } else {
    constexpr bool is_e4m3 = Kind == Code::E4m3;
    const hn::Rebind<std::int16_t, Tag> halves;
    const auto top = hn::ShiftLeft<(is_e4m3 ? 8 : 12)>(hn::PromoteTo(halves, bytes));
    const auto half =
        hn::And(hn::ShiftRight<(is_e4m3 ? 1 : 3)>(top),
                hn::Set(halves, static_cast<std::int16_t>(is_e4m3 ? 0xbf80 : 0x8e00)));
    const auto small = hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), half));
    const auto number = hn::Mul(small, hn::Set(d, is_e4m3 ? 0x1p8F : 0x1p14F));
    return hn::IfThenElse(hn::Gt(hn::Abs(number), hn::Set(d, 448)), hn::NaN(d), number);
  }
}

template <Code Kind>
void convert(const std::uint8_t* codes, std::span<float> values) {
  over_blocks(values.size(), values.size(), [=](auto d, std::size_t at, std::size_t) HWY_ATTR {
    hn::StoreU(load_numbers<Kind>(d, codes + at), d, values.data() + at);
  });
}

// Not as an f16, whose infinities and NaNs Highway converts on some targets only.
void convert_e5m2(const std::uint8_t* codes, std::span<float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = sdk::f8_e5m2.decode(codes[i]);
  }
}

void to_floats(Code code, const std::uint8_t* codes, std::span<float> values) {
  constexpr std::array by_code = {convert<Code::Unsigned>, convert<Code::Signed>,
                                  convert<Code::E4m3>, convert<Code::E2m1>, convert_e5m2};
  by_code[static_cast<std::size_t>(code)](codes, values);
}

// `load(tag, at)` gives the numbers that are scaled into `values`.
template <class Load>
HWY_INLINE void scale(std::span<float> values, const Scaling& by, const Load& load) {
  const auto step = [=](auto d, std::size_t at, const auto& of) HWY_ATTR {
    const auto scaled = hn::Mul(hn::Sub(load(d, at), of(by.zeros)), of(by.scales));
    hn::StoreU(by.biases != nullptr ? hn::Add(scaled, of(by.biases)) : scaled, d,
               values.data() + at);
  };
  if (by.size == 1) {
    over_blocks(values.size(), values.size(), [=](auto d, std::size_t at, std::size_t) HWY_ATTR {
      step(d, at, [=](const float* all) HWY_ATTR { return hn::LoadU(d, all + at); });
    });
  } else {
    over_blocks(values.size(), by.size, [=](auto d, std::size_t at, std::size_t block) HWY_ATTR {
      step(d, at, [=](const float* all) HWY_ATTR { return hn::Set(d, all[block]); });
    });
  }
}

void apply_scales(std::span<float> values, const Scaling& by) {
  scale(values, by, [=](auto d, std::size_t at) HWY_ATTR { return hn::LoadU(d, &values[at]); });
}

template <Code Kind>
void decode_as(const std::uint8_t* codes, const Scaling& by, std::span<float> values) {
  scale(values, by,
        [=](auto d, std::size_t at) HWY_ATTR { return load_numbers<Kind>(d, codes + at); });
}

void decode_e5m2(const std::uint8_t* codes, const Scaling& by, std::span<float> values) {
  convert_e5m2(codes, values);
  apply_scales(values, by);
}

void decode(Code code, const std::uint8_t* codes, const Scaling& by, std::span<float> values) {
  constexpr std::array by_code = {decode_as<Code::Unsigned>, decode_as<Code::Signed>,
                                  decode_as<Code::E4m3>, decode_as<Code::E2m1>, decode_e5m2};
  by_code[static_cast<std::size_t>(code)](codes, by, values);
}

void find_ranges(Values values, std::size_t size, float* lows, float* highs) {
  const Floats d;
  for (; !values.empty(); ++lows, ++highs) {
    const Values block = values.first(std::min(size, values.size()));
    auto low = hn::Set(d, block[0]);
    auto high = low;
    std::size_t at = 0;
    for (; at + hn::Lanes(d) <= block.size(); at += hn::Lanes(d)) {
      low = hn::Min(low, hn::LoadU(d, block.data() + at));
      high = hn::Max(high, hn::LoadU(d, block.data() + at));
    }
    *lows = hn::GetLane(hn::MinOfLanes(d, low));
    *highs = hn::GetLane(hn::MaxOfLanes(d, high));
    for (; at < block.size(); ++at) {
      *lows = std::min(*lows, block[at]);
      *highs = std::max(*highs, block[at]);
    }
    // Which of two zeros wins depends on the order, and so on the target.
    *lows += 0;
    *highs += 0;
    values = values.subspan(block.size());
  }
}

void encode_integers(Values values, std::size_t size, const float* scales, const float* biases,
                     Levels levels, std::uint8_t* codes) {
  // Adding this leaves no bits for a fraction, and the rounded number in the lowest ones.
  constexpr float rounder = 0x1.8p23F;
  over_blocks(values.size(), size, [=](auto d, std::size_t at, std::size_t block) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> words;
    const auto moved = hn::Sub(hn::LoadU(d, values.data() + at), hn::Set(d, biases[block]));
    const auto steps = hn::Div(moved, hn::Set(d, scales[block]));
    const auto held = hn::Min(hn::Max(steps, hn::Set(d, levels.least)), hn::Set(d, levels.most));
    const auto sum = hn::BitCast(words, hn::Add(held, hn::Set(d, rounder)));
    store_codes(d, hn::Sub(sum, hn::BitCast(words, hn::Set(d, rounder + levels.least))),
                codes + at);
  });
}

// Adding the f32 whose last place is that of the code makes the processor round the mantissa.
void encode_floats(Values values, std::size_t size, const float* factors, bool divides,
                   const sdk::Minifloat& format, std::uint8_t* codes) {
  const float largest = format.decode(format.largest());
  const auto dropped = static_cast<int>(format.dropped_bits());
  const auto least = static_cast<std::int32_t>(format.smallest_normal());
  const auto sign_bit = static_cast<std::int32_t>(format.sign_bit());
  over_blocks(values.size(), size, [=](auto d, std::size_t at, std::size_t block) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> words;
    const auto given = hn::LoadU(d, values.data() + at);
    const auto factor = hn::Set(d, factors[block]);
    const auto value =
        divides ? hn::Add(hn::Div(given, factor), hn::Zero(d)) : hn::Mul(given, factor);
    const auto magnitude = hn::Min(hn::Abs(value), hn::Set(d, largest));
    const auto exponent = hn::Max(
        hn::And(hn::BitCast(words, magnitude), hn::Set(words, 0x7f800000)), hn::Set(words, least));
    const auto anchor = hn::Add(exponent, hn::Set(words, dropped << 23));
    const auto sum = hn::BitCast(words, hn::Add(magnitude, hn::BitCast(d, anchor)));
    const auto base = hn::ShiftRightSame(hn::Sub(exponent, hn::Set(words, least)), dropped);
    const auto sign =
        hn::And(hn::BroadcastSignBit(hn::BitCast(words, value)), hn::Set(words, sign_bit));
    store_codes(d, hn::Or(hn::Add(base, hn::Sub(sum, anchor)), sign), codes + at);
  });
}

void count_thresholds(Values values, std::size_t size, const float* factors, Values thresholds,
                      std::uint8_t* codes) {
  over_blocks(values.size(), size, [=](auto d, std::size_t at, std::size_t block) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> words;
    const auto value = hn::Mul(hn::LoadU(d, values.data() + at), hn::Set(d, factors[block]));
    auto count = hn::Zero(words);
    for (const float threshold : thresholds) {
      const auto above = hn::VecFromMask(d, hn::Gt(value, hn::Set(d, threshold)));
      count = hn::Sub(count, hn::BitCast(words, above));
    }
    store_codes(d, count, codes + at);
  });
}

}  // namespace

Kernels all_kernels() {
  return {hwy::TargetName(HWY_TARGET),
          unpack,
          pack,
          to_floats,
          apply_scales,
          decode,
          find_ranges,
          encode_integers,
          encode_floats,
          count_thresholds};
}

}  // namespace zt::scaled::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace zt::scaled {

std::span<const Kernels> kernel_targets() {
  static const std::vector<Kernels> targets = [] {
    std::vector<Kernels> runnable;
#if HWY_TARGETS & HWY_AVX3
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
      runnable.push_back(N_AVX3::all_kernels());
    }
#endif
#if HWY_TARGETS & HWY_AVX2
    if (__builtin_cpu_supports("avx2")) {
      runnable.push_back(N_AVX2::all_kernels());
    }
#endif
    runnable.push_back(HWY_STATIC_DISPATCH(all_kernels)());
    return runnable;
  }();
  return targets;
}

}  // namespace zt::scaled
#endif
