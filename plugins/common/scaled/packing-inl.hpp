// Between a stream of codes and one code to a byte. kernels.cpp includes it once for each target.
#include <hwy/highway.h>

#include <array>
#include <cstring>

#include "common/scaled/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::scaled::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Octets = hn::ScalableTag<std::uint8_t>;

// Eight codes spread over a word in three steps, each of which parts the halves of every run:
//
//   ........................hgfedcba    ............hgfe............dcba
//   ......hg......fe......dc......ba    ...h...g...f...e...d...c...b...a
struct HalfMasks {
  explicit HalfMasks(std::uint32_t bits)
      : fours((1ULL << (4 * bits)) - 1),
        twos(((1ULL << (2 * bits)) - 1) * 0x0000000100000001ULL),
        ones(((1ULL << bits) - 1) * 0x0001000100010001ULL) {}
  std::uint64_t fours;
  std::uint64_t twos;
  std::uint64_t ones;
};

inline void unpack_nibbles(const std::uint8_t* stream, bool high_first,
                           std::span<std::uint8_t> codes) {
  const Octets d;
  std::size_t at = 0;
  for (; at + hn::Lanes(d) <= codes.size() / 2; at += hn::Lanes(d)) {
    const auto both = hn::LoadU(d, stream + at);
    const auto low = hn::And(both, hn::Set(d, 15));
    const auto high = hn::ShiftRight<4>(both);
    hn::StoreInterleaved2(high_first ? high : low, high_first ? low : high, d, &codes[2 * at]);
  }
  for (; at < codes.size() / 2; ++at) {
    codes[(2 * at) + (high_first ? 1 : 0)] = stream[at] & 15;
    codes[(2 * at) + (high_first ? 0 : 1)] = stream[at] >> 4;
  }
}

inline void pack_nibbles(std::span<const std::uint8_t> codes, bool high_first,
                         std::uint8_t* stream) {
  const Octets d;
  std::size_t at = 0;
  for (; at + hn::Lanes(d) <= codes.size() / 2; at += hn::Lanes(d)) {
    auto low = hn::Zero(d);
    auto high = hn::Zero(d);
    hn::LoadInterleaved2(d, codes.data() + (2 * at), low, high);
    const auto both =
        high_first ? hn::Or(high, hn::ShiftLeft<4>(low)) : hn::Or(low, hn::ShiftLeft<4>(high));
    hn::StoreU(both, d, stream + at);
  }
  for (; at < codes.size() / 2; ++at) {
    stream[at] = static_cast<std::uint8_t>(codes[(2 * at) + (high_first ? 1 : 0)] |
                                           (codes[(2 * at) + (high_first ? 0 : 1)] << 4));
  }
}

inline void unpack(const std::uint8_t* stream, Packing packing, std::span<std::uint8_t> codes) {
  const std::uint32_t bits = packing.bits;
  if (bits == 4) {
    unpack_nibbles(stream, packing.high_first, codes);
    return;
  }
  const HalfMasks masks(bits);
  for (std::size_t at = 0; at < codes.size(); at += 8, stream += bits) {
    std::uint64_t word = 0;
    std::memcpy(&word, stream, 8);
    word = (word & masks.fours) | (((word >> (4 * bits)) & masks.fours) << 32);
    word = (word & masks.twos) | (((word >> (2 * bits)) & masks.twos) << 16);
    word = (word & masks.ones) | (((word >> bits) & masks.ones) << 8);
    std::memcpy(&codes[at], &word, 8);
  }
}

inline void pack(std::span<const std::uint8_t> codes, Packing packing, std::uint8_t* stream) {
  const std::uint32_t bits = packing.bits;
  if (bits == 4) {
    pack_nibbles(codes, packing.high_first, stream);
    return;
  }
  const HalfMasks masks(bits);
  for (std::size_t at = 0; at < codes.size(); at += 8, stream += bits) {
    std::uint64_t word = 0;
    std::memcpy(&word, &codes[at], 8);
    word = (word & masks.ones) | (((word >> 8) & masks.ones) << bits);
    word = (word & masks.twos) | (((word >> 16) & masks.twos) << (2 * bits));
    word = (word & masks.fours) | (((word >> 32) & masks.fours) << (4 * bits));
    std::memcpy(stream, &word, bits);
  }
}

}  // namespace zt::scaled::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
