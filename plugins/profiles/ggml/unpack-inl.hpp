// The frame that every decoder runs in: neighbouring elements of one block in a vector's lanes.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_UNPACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_UNPACK_INL
#undef ZT_GGML_UNPACK_INL
#else
#define ZT_GGML_UNPACK_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cstring>

#include "ggml/blocks.hpp"
#include "ggml/kernels.hpp"

// Unrolled, a loop over a block has constant offsets and shifts. With one lane it would be huge.
#undef ZT_UNROLL_BLOCK
#if HWY_TARGET == HWY_SCALAR
#define ZT_UNROLL_BLOCK
#else
#define ZT_UNROLL_BLOCK HWY_UNROLL(32)
#endif

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE::decoding {

namespace hn = hwy::HWY_NAMESPACE;

// Eight lanes hold one grid point, and already decode as fast as the results can be stored.
constexpr hn::CappedTag<float, 8> df;
constexpr hn::RebindToSigned<decltype(df)> di;
constexpr hn::RebindToUnsigned<decltype(df)> du;
constexpr std::size_t lanes = hn::MaxLanes(df);
using Floats = hn::Vec<decltype(df)>;
using Ints = hn::Vec<decltype(di)>;
using Bytes = const std::uint8_t*;

HWY_INLINE Floats floats(float value) { return hn::Set(df, value); }
HWY_INLINE Ints ints(std::int32_t value) { return hn::Set(di, value); }
HWY_INLINE Floats to_floats(Ints v) { return hn::ConvertTo(df, v); }

template <class T>
HWY_INLINE T read(Bytes at) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// An f16 in every lane.
HWY_INLINE Floats from_half(std::uint16_t bits) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const hn::Rebind<std::uint16_t, decltype(df)> d16;
  const hn::Rebind<hwy::float16_t, decltype(df)> dh;
  return hn::PromoteTo(df, hn::BitCast(dh, hn::Set(d16, bits)));
#else
  // Where Highway has no instruction for this, it reads infinities and NaNs as finite.
  const std::uint32_t rest = bits & 0x7FFFU;
  const std::uint32_t rebias = rest >= 0x7C00 ? 255 - 31 : 127 - 15;
  const std::uint32_t quiet = rest > 0x7C00 ? 1 << 22 : 0;
  const auto normal = std::bit_cast<float>(((rest << 13) + (rebias << 23)) | quiet);
  const float magnitude = rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F : normal;
  return floats(rest == bits ? magnitude : -magnitude);
#endif
}

HWY_INLINE Floats read_half(Bytes at) { return from_half(read<std::uint16_t>(at)); }

HWY_INLINE Ints read_u8s(Bytes at) {
  return hn::PromoteTo(di, hn::LoadU(hn::Rebind<std::uint8_t, decltype(di)>(), at));
}

HWY_INLINE Ints read_i8s(const void* at) {
  const hn::Rebind<std::int8_t, decltype(di)> d8;
  return hn::PromoteTo(di, hn::LoadU(d8, static_cast<const std::int8_t*>(at)));
}

// Fields `first` onwards of a plane, one to a lane. `first` is a multiple of `lanes`.
template <Plane plane>
HWY_INLINE Ints unpack(Bytes block, std::size_t first) {
  if constexpr (plane.span >= lanes) {
    const Ints bytes = read_u8s(block + plane.byte(first));
    return hn::ShiftRightSame(bytes, plane.shift(first)) & ints(plane.mask());
  } else {
    // These lanes' fields lie within one word, which is read once and shifted apart.
    constexpr std::size_t per_word = 32 / plane.bits;
    static constexpr auto shifts = [] {
      std::array<std::uint32_t, per_word> all{};
      for (std::size_t i = 0; i < per_word; ++i) {
        all[i] = static_cast<std::uint32_t>((plane.byte(i) - plane.offset) * 8) +
                 static_cast<std::uint32_t>(plane.shift(i));
      }
      return all;
    }();
    const auto word = read<std::uint32_t>(block + plane.offset + first / per_word * 4);
    const auto fields = hn::Set(du, word) >> hn::LoadU(du, &shifts[first % per_word]);
    return hn::BitCast(di, fields) & ints(plane.mask());
  }
}

// Whole codes, less the type's zero where it has one.
template <class Planes>
HWY_INLINE Ints read_codes(Bytes block, std::size_t first) {
  Ints codes = unpack<Planes::low>(block, first);
  if constexpr (HasHighBits<Planes>) {
    codes = codes | hn::ShiftLeft<Planes::low.bits>(unpack<Planes::high>(block, first));
  }
  if constexpr (requires { Planes::zero; }) {
    codes = codes - ints(Planes::zero);
  }
  return codes;
}

HWY_INLINE Ints look_up(const std::array<std::int8_t, 16>& levels, Ints codes) {
#if HWY_TARGET == HWY_SCALAR
  return ints(levels[static_cast<std::size_t>(hn::GetLane(codes))]);
#else
  const auto table = hn::LoadDup128(hn::Repartition<std::int8_t, decltype(di)>(), levels.data());
  const Ints in_top_byte = hn::TableLookupBytes(hn::BitCast(di, table), hn::ShiftLeft<24>(codes));
  return hn::ShiftRight<24>(in_top_byte);
#endif
}

using DecodeBlock = void(Bytes block, float* values);

template <class B, DecodeBlock* decode_block>
void decode_blocks(const void* const* parts, std::size_t count, float* HWY_RESTRICT values) {
  const auto* HWY_RESTRICT blocks = static_cast<Bytes>(parts[0]);
  for (std::size_t i = 0; i < count; ++i) {
    decode_block(blocks + i * B::bytes, values + i * B::elements);
  }
}

template <class B, DecodeBlock* decode_block>
constexpr Decoder decoder{B::name, B::elements, B::bytes, decode_blocks<B, decode_block>};

}  // namespace zt::ggml::HWY_NAMESPACE::decoding
HWY_AFTER_NAMESPACE();

#endif
