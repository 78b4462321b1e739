// Decoders for the types with a scale to each group of a block: the K family, iq4_xs and nvfp4.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/decode_grouped.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/codebooks.hpp"
#include "ggml/unpack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

using namespace decoding;

template <class B>
using PerGroup = std::array<float, B::groups>;

template <class B>
HWY_INLINE void decode_affine(Bytes block, const PerGroup<B>& scales, const PerGroup<B>& minimums,
                              float* values) {
  ZT_UNROLL_BLOCK
  for (std::size_t i = 0; i < B::elements; i += lanes) {
    const Floats scaled = floats(scales[i / B::group]) * to_floats(read_codes<B>(block, i));
    hn::StoreU(scaled - floats(minimums[i / B::group]), df, values + i);
  }
}

HWY_INLINE void decode_q2_k(Bytes block, float* values) {
  const Floats d = read_half(block + Q2K::d);
  const Floats m = read_half(block + Q2K::m);
  PerGroup<Q2K> scales;
  PerGroup<Q2K> minimums;
  for (std::size_t g = 0; g < Q2K::groups; g += lanes) {
    const Ints both = read_u8s(block + Q2K::scales.byte(g));
    hn::StoreU(d * to_floats(both & ints(0xF)), df, &scales[g]);
    hn::StoreU(m * to_floats(hn::ShiftRight<4>(both)), df, &minimums[g]);
  }
  decode_affine<Q2K>(block, scales, minimums, values);
}

// `unit` times eight 6-bit numbers: four in the bytes of `first`, and four made of those bytes' top
// two bits over the low nibbles of `rest`.
HWY_INLINE std::array<float, 8> six_bit_multiples(Floats unit, std::uint32_t first,
                                                  std::uint32_t rest) {
  const std::uint64_t second = (rest & 0x0F0F0F0FU) | ((first >> 2) & 0x30303030U);
  const auto all = std::bit_cast<std::array<std::uint8_t, 8>>((first & 0x3F3F3F3FU) | second << 32);
  std::array<float, 8> multiples;
  for (std::size_t g = 0; g < all.size(); g += lanes) {
    hn::StoreU(unit * to_floats(read_u8s(&all[g])), df, &multiples[g]);
  }
  return multiples;
}

template <class B>
HWY_INLINE void decode_six_bit_scaled(Bytes block, float* values) {
  const auto words = read<std::array<std::uint32_t, 3>>(block + B::scales);
  const auto scales = six_bit_multiples(read_half(block + B::d), words[0], words[2]);
  const auto minimums = six_bit_multiples(read_half(block + B::m), words[1], words[2] >> 4);
  decode_affine<B>(block, scales, minimums, values);
}

template <class B>
HWY_INLINE PerGroup<B> signed_scales(Bytes block) {
  const Floats d = read_half(block + B::d);
  PerGroup<B> scales;
  ZT_UNROLL_BLOCK
  for (std::size_t g = 0; g < B::groups; g += lanes) {
    if constexpr (std::is_same_v<B, Q6K>) {
      hn::StoreU(d * to_floats(read_i8s(block + B::scales.byte(g))), df, &scales[g]);
    } else {
      hn::StoreU(d * to_floats(read_codes<typename B::Scales>(block, g)), df, &scales[g]);
    }
  }
  return scales;
}

template <class B>
HWY_INLINE void decode_symmetric(Bytes block, float* values) {
  const PerGroup<B> scales = signed_scales<B>(block);
  ZT_UNROLL_BLOCK
  for (std::size_t i = 0; i < B::elements; i += lanes) {
    const Floats levels = to_floats(read_codes<B>(block, i));
    hn::StoreU(floats(scales[i / B::group]) * levels, df, values + i);
  }
}

template <class B>
HWY_INLINE void scale_levels(Bytes block, const std::array<std::int8_t, 16>& levels,
                             const PerGroup<B>& scales, float* values) {
  ZT_UNROLL_BLOCK
  for (std::size_t i = 0; i < B::elements; i += lanes) {
    const Floats level = to_floats(look_up(levels, read_codes<B>(block, i)));
    hn::StoreU(floats(scales[i / B::group]) * level, df, values + i);
  }
}

HWY_INLINE void decode_iq4_xs(Bytes block, float* values) {
  scale_levels<Iq4Xs>(block, iq4_levels, signed_scales<Iq4Xs>(block), values);
}

// Half of each unsigned E4M3 value, since fp4_levels are doubled. ggml reads the NaN, 0x7F, as
// zero, and otherwise ignores the top bit.
constexpr auto halved_e4m3 = [] {
  std::array<float, 256> all{};
  for (std::uint32_t code = 0; code < all.size(); ++code) {
    const std::uint32_t exponent = (code >> 3) & 0xF;
    const std::uint32_t units = exponent == 0 ? code & 7 : (8 + (code & 7)) << (exponent - 1);
    all[code] = code == 0x7F ? 0 : static_cast<float>(units) * 0x1p-10F;
  }
  return all;
}();

HWY_INLINE void decode_nvfp4(Bytes block, float* values) {
  PerGroup<Nvfp4> scales;
  ZT_UNROLL_BLOCK
  for (std::size_t g = 0; g < scales.size(); ++g) {
    scales[g] = halved_e4m3[block[Nvfp4::scales.byte(g)]];
  }
  scale_levels<Nvfp4>(block, fp4_levels, scales, values);
}

constexpr std::array table{
    decoder<Q2K, decode_q2_k>,
    decoder<Q3K, decode_symmetric<Q3K>>,
    decoder<Q4K, decode_six_bit_scaled<Q4K>>,
    decoder<Q5K, decode_six_bit_scaled<Q5K>>,
    decoder<Q6K, decode_symmetric<Q6K>>,
    decoder<Iq4Xs, decode_iq4_xs>,
    decoder<Nvfp4, decode_nvfp4>,
};

std::span<const Decoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(grouped_decoders)
#endif
