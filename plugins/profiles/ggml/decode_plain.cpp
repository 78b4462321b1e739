// Decoders for the types with one scale to a block.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/decode_plain.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/codebooks.hpp"
#include "ggml/unpack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

using namespace decoding;

template <class B>
HWY_INLINE void decode_centred(Bytes block, float* values) {
  const Floats d = read_half(block + B::d);
  ZT_UNROLL_BLOCK
  for (std::size_t i = 0; i < B::elements; i += lanes) {
    hn::StoreU(to_floats(read_codes<B>(block, i)) * d, df, values + i);
  }
}

template <class B>
HWY_INLINE void decode_offset(Bytes block, float* values) {
  const Floats d = read_half(block + B::d);
  const Floats m = read_half(block + B::m);
  ZT_UNROLL_BLOCK
  for (std::size_t i = 0; i < B::elements; i += lanes) {
    hn::StoreU(to_floats(read_codes<B>(block, i)) * d + m, df, values + i);
  }
}

template <class B>
HWY_INLINE void decode_bytes(Bytes block, float* values) {
  const Floats d =
      std::is_same_v<B, Q8K> ? floats(read<float>(block + B::d)) : read_half(block + B::d);
  ZT_UNROLL_BLOCK
  for (std::size_t i = 0; i < B::elements; i += lanes) {
    hn::StoreU(to_floats(read_i8s(block + B::low.byte(i))) * d, df, values + i);
  }
}

HWY_INLINE void decode_q1_0(Bytes block, float* values) {
  const Floats negated = hn::Neg(read_half(block + Q1_0::d));
  ZT_UNROLL_BLOCK
  for (std::size_t i = 0; i < Q1_0::elements; i += lanes) {
    const Ints flip = hn::ShiftLeft<31>(read_codes<Q1_0>(block, i));
    hn::StoreU(negated ^ hn::BitCast(df, flip), df, values + i);
  }
}

template <class B>
HWY_INLINE void scale_levels(Bytes block, const std::array<std::int8_t, 16>& levels, Floats scale,
                             float* values) {
  ZT_UNROLL_BLOCK
  for (std::size_t i = 0; i < B::elements; i += lanes) {
    hn::StoreU(to_floats(look_up(levels, read_codes<B>(block, i))) * scale, df, values + i);
  }
}

HWY_INLINE void decode_iq4_nl(Bytes block, float* values) {
  scale_levels<Iq4Nl>(block, iq4_levels, read_half(block + Iq4Nl::d), values);
}

// The scale is 2^(e - 128), since fp4_levels are doubled. ggml gives e = 255 no special meaning.
HWY_INLINE void decode_mxfp4(Bytes block, float* values) {
  const std::uint32_t e = block[Mxfp4::e];
  const auto scale = std::bit_cast<float>(e < 2 ? (e + 1) << 21 : (e - 1) << 23);
  scale_levels<Mxfp4>(block, fp4_levels, floats(scale), values);
}

// Gives the leading digit less one, and leaves the rest of the fraction.
HWY_INLINE Floats next_digit(Ints& fractions) {
  const Ints tripled = fractions + fractions + fractions;
  fractions = tripled & ints(0xFF);
  return to_floats(hn::ShiftRight<8>(tripled) - ints(1));
}

HWY_INLINE void decode_run(Bytes run, std::size_t length, Floats d, float* values) {
  ZT_UNROLL_BLOCK
  for (std::size_t i = 0; i < length; i += lanes) {
    Ints fractions = read_u8s(run + i);
    ZT_UNROLL_BLOCK
    for (std::size_t digit = 0; digit < 5; ++digit) {
      hn::StoreU(next_digit(fractions) * d, df, values + digit * length + i);
    }
  }
}

HWY_INLINE void decode_tq1_0(Bytes block, float* values) {
  const Floats d = read_half(block + Tq1_0::d);
  decode_run(block, 32, d, values);
  decode_run(block + 32, 16, d, values + 160);
  // The last run is shorter than a vector, so each lane picks its byte and skips to its digit.
  static constexpr std::array<std::int32_t, 16> skips{1, 1, 1, 1, 3,  3,  3,  3,
                                                      9, 9, 9, 9, 27, 27, 27, 27};
  const auto run = hn::Set(du, read<std::uint32_t>(block + Tq1_0::last_run));
  ZT_UNROLL_BLOCK
  for (std::uint32_t i = 0; i < skips.size(); i += lanes) {
    const auto shifts = hn::ShiftLeft<3>(hn::Iota(du, i) & hn::Set(du, 3));
    const Ints bytes = hn::BitCast(di, run >> shifts) & ints(0xFF);
    Ints fractions = (bytes * hn::LoadU(di, &skips[i])) & ints(0xFF);
    hn::StoreU(next_digit(fractions) * d, df, values + 240 + i);
  }
}

constexpr std::array table{
    decoder<Q2_0, decode_centred<Q2_0>>, decoder<Q4_0, decode_centred<Q4_0>>,
    decoder<Q5_0, decode_centred<Q5_0>>, decoder<Tq2_0, decode_centred<Tq2_0>>,
    decoder<Q4_1, decode_offset<Q4_1>>,  decoder<Q5_1, decode_offset<Q5_1>>,
    decoder<Q8_0, decode_bytes<Q8_0>>,   decoder<Q8_1, decode_bytes<Q8_1>>,
    decoder<Q8K, decode_bytes<Q8K>>,     decoder<Q1_0, decode_q1_0>,
    decoder<Iq4Nl, decode_iq4_nl>,       decoder<Mxfp4, decode_mxfp4>,
    decoder<Tq1_0, decode_tq1_0>,
};

std::span<const Decoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(plain_decoders)
#endif
