// The frame that every encoder runs in: one block to a vector lane.
//
// ggml's sums depend on their order, so they cannot be spread across lanes. Instead x[i] holds
// element i of several blocks, and each lane goes through the operations of a scalar encoder.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_BATCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_BATCH_INL
#undef ZT_GGML_BATCH_INL
#else
#define ZT_GGML_BATCH_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "ggml/blocks.hpp"
#include "ggml/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> df;
constexpr hn::ScalableTag<std::int32_t> di;
constexpr std::size_t lanes = hn::MaxLanes(df);
using Floats = hn::Vec<decltype(df)>;
using Ints = hn::Vec<decltype(di)>;
using Mask = hn::Mask<decltype(df)>;

HWY_INLINE Floats floats(float value) { return hn::Set(df, value); }
HWY_INLINE Ints ints(std::int32_t value) { return hn::Set(di, value); }

// The blocks being written, as little-endian words. It starts as zeros, and fields are ORed in.
template <class B>
struct Packed {
  std::array<Ints, (B::bytes + 3) / 4> words;

  HWY_INLINE Packed() {
    for (Ints& word : words) {
      word = ints(0);
    }
  }

  [[nodiscard]] HWY_INLINE Ints get(std::size_t byte) const {
    return hn::ShiftRightSame(words[byte / 4], static_cast<int>(byte % 4 * 8)) & ints(0xFF);
  }

  // `value` must fit its field, and the field must not cross a word.
  HWY_INLINE void put(std::size_t byte, Ints value, int shift = 0) {
    Ints& word = words[byte / 4];
    word = word | hn::ShiftLeftSame(value, static_cast<int>(byte % 4 * 8) + shift);
  }

  HWY_INLINE void put(Plane plane, std::size_t field, Ints value) {
    put(plane.byte(field), value & ints(plane.mask()), plane.shift(field));
  }

  template <class Planes = B>
  HWY_INLINE void put_code(std::size_t field, Ints code) {
    put(Planes::low, field, code);
    if constexpr (HasHighBits<Planes>) {
      put(Planes::high, field, hn::ShiftRight<Planes::low.bits>(code));
    }
  }
};

#if HWY_TARGET == HWY_SCALAR

template <std::size_t Elements>
HWY_INLINE void transpose(const float* values, Floats* x) {
  for (std::size_t i = 0; i < Elements; ++i) {
    x[i] = floats(values[i]);
  }
}

#else

// Four floats from each of several places, `stride` apart.
template <class D>
HWY_INLINE hn::Vec<D> load_quads(D d, const float* values, std::size_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, values);
  } else {
    const hn::Half<D> half;
    const float* upper = values + hn::MaxLanes(half) / 4 * stride;
    return hn::Combine(d, load_quads(half, upper, stride), load_quads(half, values, stride));
  }
}

// Each 128 bits of a vector take a 4 x 4 square, so that no shuffle has to cross them.
template <std::size_t Elements>
HWY_INLINE void transpose(const float* values, Floats* x) {
  for (std::size_t i = 0; i < Elements; i += 4) {
    const Floats a = load_quads(df, values + i, 4 * Elements);
    const Floats b = load_quads(df, values + i + Elements, 4 * Elements);
    const Floats c = load_quads(df, values + i + 2 * Elements, 4 * Elements);
    const Floats d = load_quads(df, values + i + 3 * Elements, 4 * Elements);
    const Floats ac01 = hn::InterleaveLower(df, a, c);
    const Floats ac23 = hn::InterleaveUpper(df, a, c);
    const Floats bd01 = hn::InterleaveLower(df, b, d);
    const Floats bd23 = hn::InterleaveUpper(df, b, d);
    x[i] = hn::InterleaveLower(df, ac01, bd01);
    x[i + 1] = hn::InterleaveUpper(df, ac01, bd01);
    x[i + 2] = hn::InterleaveLower(df, ac23, bd23);
    x[i + 3] = hn::InterleaveUpper(df, ac23, bd23);
  }
}

#endif

template <class B>
HWY_INLINE void store_blocks(const Packed<B>& packed, std::size_t count, std::uint8_t* blocks) {
  const auto* words = reinterpret_cast<const std::uint8_t*>(packed.words.data());
  constexpr std::size_t whole = B::bytes / 4 * 4;
  for (std::size_t lane = 0; lane < count; ++lane) {
    HWY_UNROLL(16)
    for (std::size_t byte = 0; byte < whole; byte += 4) {
      std::memcpy(blocks + lane * B::bytes + byte, words + byte * lanes + lane * 4, 4);
    }
    if constexpr (whole < B::bytes) {
      const std::uint8_t* last = words + whole * lanes + lane * 4;
      std::memcpy(blocks + lane * B::bytes + whole, last, B::bytes - whole);
    }
  }
}

// Takes `count` blocks, and zeros for the lanes beyond them.
template <std::size_t Elements>
HWY_INLINE void load_blocks(const float* values, std::size_t count, Floats* x) {
  std::array<float, lanes * Elements> padded;
  if (count < lanes) {
    padded.fill(0);
    std::copy_n(values, count * Elements, padded.begin());
    values = padded.data();
  }
  transpose<Elements>(values, x);
}

template <class B>
using EncodeBatch = void(const Floats* x, Packed<B>& out);

template <class B, EncodeBatch<B>* encode_batch>
void encode_blocks(const float* values, std::size_t count, void* const* parts) {
  auto* blocks = static_cast<std::uint8_t*>(parts[0]);
  std::array<Floats, B::elements> x;
  for (std::size_t first = 0; first < count; first += lanes) {
    const std::size_t batch = std::min(lanes, count - first);
    load_blocks<B::elements>(values + first * B::elements, batch, x.data());
    Packed<B> packed;
    encode_batch(x.data(), packed);
    store_blocks(packed, batch, blocks + first * B::bytes);
  }
}

template <class B, EncodeBatch<B>* encode_batch>
constexpr Encoder encoder{B::name, B::elements, B::bytes, encode_blocks<B, encode_batch>};

}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
