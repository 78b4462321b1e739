#include "groups/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "groups/kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace zt::groups::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;

// Calls step(tag, at) on whole vectors from `first`, and then on single lanes, up to `end`.
template <class Step>
HWY_INLINE void over(std::size_t first, std::size_t end, const Step& step) {
  const std::size_t lanes = hn::Lanes(Floats());
  for (; first + lanes <= end; first += lanes) {
    step(Floats(), first);
  }
  for (; first < end; ++first) {
    step(hn::CappedTag<float, 1>(), first);
  }
}

template <class Tag, class Words>
HWY_INLINE void store_codes(Tag /*floats*/, Words words, std::uint8_t* codes) {
  const hn::Rebind<std::uint8_t, Tag> bytes;
  hn::StoreU(hn::DemoteTo(bytes, words), bytes, codes);
}

void find_ranges(const float* values, std::size_t count, std::size_t size, float* lows,
                 float* highs) {
  const Floats d;
  const std::size_t vectors = size / hn::Lanes(d) * hn::Lanes(d);
  for (const float* group = values; group != values + count; group += size) {
    auto low = hn::Zero(d);
    auto high = hn::Zero(d);
    for (std::size_t at = 0; at < vectors; at += hn::Lanes(d)) {
      low = hn::Min(low, hn::LoadU(d, group + at));
      high = hn::Max(high, hn::LoadU(d, group + at));
    }
    *lows = hn::GetLane(hn::MinOfLanes(d, low));
    *highs = hn::GetLane(hn::MaxOfLanes(d, high));
    for (std::size_t at = vectors; at < size; ++at) {
      *lows = std::min(*lows, group[at]);
      *highs = std::max(*highs, group[at]);
    }
    ++lows;
    ++highs;
  }
}

void encode_integers(const float* values, std::size_t count, std::size_t size, const float* scales,
                     const float* zeros, CodeLimits limits, std::uint8_t* codes) {
  // Adding this leaves no bits for a fraction, which rounds alike on every target.
  constexpr float rounder = 0x1.8p23F;
  for (std::size_t first = 0; first < count; first += size) {
    const float scale = *scales++;
    const float offset = rounder - *zeros++;
    over(first, first + size, [=](auto d, std::size_t at) HWY_ATTR {
      const auto steps = hn::Div(hn::LoadU(d, values + at), hn::Set(d, scale));
      const auto code = hn::Sub(hn::Add(steps, hn::Set(d, rounder)), hn::Set(d, offset));
      const auto held = hn::Min(hn::Max(code, hn::Set(d, limits.least)), hn::Set(d, limits.most));
      const hn::RebindToSigned<decltype(d)> words;
      store_codes(d, hn::And(hn::ConvertTo(words, held), hn::Set(words, 0xff)), codes + at);
    });
  }
}

// A code is its exponent and its count of last places. Adding the f32 whose own last place is the
// code's makes the processor round that count, which may carry into the exponent.
void encode_floats(const float* values, std::size_t count, std::size_t size, const float* factors,
                   sdk::Minifloat format, std::uint8_t* codes) {
  const float largest = format.decode(format.largest());
  const auto dropped = static_cast<int>(format.dropped_bits());
  const auto least = static_cast<std::int32_t>(format.smallest_normal());
  const auto sign_bit = static_cast<std::int32_t>(format.sign_bit());
  for (std::size_t first = 0; first < count; first += size) {
    const float factor = *factors++;
    over(first, first + size, [=](auto d, std::size_t at) HWY_ATTR {
      const hn::RebindToSigned<decltype(d)> words;
      const auto value = hn::Mul(hn::LoadU(d, values + at), hn::Set(d, factor));
      const auto magnitude = hn::Min(hn::Abs(value), hn::Set(d, largest));
      const auto exponent =
          hn::Max(hn::And(hn::BitCast(words, magnitude), hn::Set(words, 0x7f800000)),
                  hn::Set(words, least));
      const auto anchor = hn::Add(exponent, hn::Set(words, dropped << 23));
      const auto sum = hn::BitCast(words, hn::Add(magnitude, hn::BitCast(d, anchor)));
      const auto base = hn::ShiftRightSame(hn::Sub(exponent, hn::Set(words, least)), dropped);
      const auto sign =
          hn::And(hn::BroadcastSignBit(hn::BitCast(words, value)), hn::Set(words, sign_bit));
      store_codes(d, hn::Or(hn::Add(base, hn::Sub(sum, anchor)), sign), codes + at);
    });
  }
}

void join_pairs(const std::uint8_t* codes, std::size_t count, int bits, std::uint8_t* joined) {
  const hn::ScalableTag<std::uint8_t> d;
  std::size_t at = 0;
  for (; at + hn::Lanes(d) <= count / 2; at += hn::Lanes(d)) {
    auto first = hn::Zero(d);
    auto second = hn::Zero(d);
    hn::LoadInterleaved2(d, codes + (2 * at), first, second);
    hn::StoreU(hn::Or(first, hn::ShiftLeftSame(second, bits)), d, joined + at);
  }
  for (; at < count / 2; ++at) {
    joined[at] = static_cast<std::uint8_t>(codes[2 * at] | (codes[(2 * at) + 1] << bits));
  }
}

void apply_scales(float* values, std::size_t count, std::size_t size, const float* scales,
                  const float* zeros) {
  if (size == 1) {
    over(0, count, [=](auto d, std::size_t at) HWY_ATTR {
      const auto steps = hn::Sub(hn::LoadU(d, values + at), hn::LoadU(d, zeros + at));
      hn::StoreU(hn::Mul(steps, hn::LoadU(d, scales + at)), d, values + at);
    });
    return;
  }
  for (std::size_t first = 0; first < count; first += size) {
    const float scale = *scales++;
    const float zero = *zeros++;
    over(first, first + size, [=](auto d, std::size_t at) HWY_ATTR {
      const auto steps = hn::Sub(hn::LoadU(d, values + at), hn::Set(d, zero));
      hn::StoreU(hn::Mul(steps, hn::Set(d, scale)), d, values + at);
    });
  }
}

}  // namespace zt::groups::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace zt::groups {

HWY_EXPORT(find_ranges);
HWY_EXPORT(encode_integers);
HWY_EXPORT(encode_floats);
HWY_EXPORT(join_pairs);
HWY_EXPORT(apply_scales);

void find_ranges(std::span<const float> values, std::size_t size, float* lows, float* highs) {
  HWY_DYNAMIC_DISPATCH(find_ranges)(values.data(), values.size(), size, lows, highs);
}

void encode_integers(std::span<const float> values, std::size_t size, const float* scales,
                     const float* zeros, CodeLimits limits, std::uint8_t* codes) {
  const auto kernel = HWY_DYNAMIC_DISPATCH(encode_integers);
  kernel(values.data(), values.size(), size, scales, zeros, limits, codes);
}

void encode_floats(std::span<const float> values, std::size_t size, const float* factors,
                   const sdk::Minifloat& format, std::uint8_t* codes) {
  HWY_DYNAMIC_DISPATCH(encode_floats)(values.data(), values.size(), size, factors, format, codes);
}

void join_pairs(const std::uint8_t* codes, std::size_t count, int bits, std::uint8_t* joined) {
  HWY_DYNAMIC_DISPATCH(join_pairs)(codes, count, bits, joined);
}

void apply_scales(std::span<float> values, std::size_t size, const float* scales,
                  const float* zeros) {
  HWY_DYNAMIC_DISPATCH(apply_scales)(values.data(), values.size(), size, scales, zeros);
}

}  // namespace zt::groups
#endif
