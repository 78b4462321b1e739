// Floats narrower than f32, one value at a time: for scales, tables and tests.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

namespace zt::sdk {

// A sign bit, then the exponent, then the mantissa.
struct Minifloat {
  enum class Specials : std::uint8_t {
    Ieee,             // the top exponent is infinity or NaN
    TopCodeNan,       // no infinity, and one NaN of each sign
    NegativeZeroNan,  // no infinity, and the code of -0 is NaN
    None,
  };

  std::uint32_t exponent_bits;
  std::uint32_t mantissa_bits;
  std::uint32_t bias;
  Specials specials;

  constexpr std::uint32_t bits() const { return 1 + exponent_bits + mantissa_bits; }
  constexpr std::uint32_t sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }
  // The code of the largest finite value.
  constexpr std::uint32_t largest() const {
    const std::uint32_t reserved = specials == Specials::TopCodeNan ? 1 : 0;
    return sign_bit() - 1 - (specials == Specials::Ieee ? 1U << mantissa_bits : reserved);
  }
  // What a magnitude past the largest becomes: infinity, else NaN, else the largest.
  constexpr std::uint32_t overflow() const {
    return largest() + (specials == Specials::None ? 0 : 1);
  }
  constexpr std::uint32_t nan() const {
    return overflow() | (specials == Specials::Ieee ? 1U << (mantissa_bits - 1) : 0);
  }

  constexpr float decode(std::uint32_t code) const {
    const std::uint32_t magnitude = code & (sign_bit() - 1);
    if (specials == Specials::NegativeZeroNan && code == sign_bit()) {
      return std::numeric_limits<float>::quiet_NaN();
    }
    float value = std::bit_cast<float>((magnitude << dropped_bits()) + rebias());
    if (magnitude > largest()) {
      value = magnitude == overflow() && specials == Specials::Ieee
                  ? std::numeric_limits<float>::infinity()
                  : std::numeric_limits<float>::quiet_NaN();
    } else if (magnitude >> mantissa_bits == 0) {
      value = std::bit_cast<float>(subnormal_anchor() + magnitude) -
              std::bit_cast<float>(subnormal_anchor());
    }
    return (code & sign_bit()) != 0 ? -value : value;
  }

  // Rounds to nearest, with ties to even.
  constexpr std::uint32_t encode(float value) const {
    const auto word = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = word & 0x7fffffffU;
    std::uint32_t code = nan();
    if (magnitude < smallest_normal()) {
      const float sum = std::bit_cast<float>(magnitude) + std::bit_cast<float>(subnormal_anchor());
      code = std::bit_cast<std::uint32_t>(sum) - subnormal_anchor();
    } else if (magnitude <= 0x7f800000U) {
      const std::uint32_t odd = (magnitude >> dropped_bits()) & 1;
      code = std::min((magnitude - rebias() + below_half() + odd) >> dropped_bits(), overflow());
    }
    const bool keeps_sign = code != 0 || specials != Specials::NegativeZeroNan;
    return word != magnitude && keeps_sign ? code | sign_bit() : code;
  }

  // In terms of an f32's bits, for vector code that rounds as `encode` does.
  constexpr std::uint32_t dropped_bits() const { return 23 - mantissa_bits; }
  constexpr std::uint32_t below_half() const { return (1U << (dropped_bits() - 1)) - 1; }
  constexpr std::uint32_t rebias() const { return (127 - bias) << 23; }
  constexpr std::uint32_t smallest_normal() const { return (128 - bias) << 23; }
  // The f32 whose last place is the smallest subnormal, so that adding it rounds to subnormals.
  constexpr std::uint32_t subnormal_anchor() const {
    return smallest_normal() + (dropped_bits() << 23);
  }
};

inline constexpr Minifloat f16{5, 10, 15, Minifloat::Specials::Ieee};
inline constexpr Minifloat bf16{8, 7, 127, Minifloat::Specials::Ieee};
inline constexpr Minifloat f8_e5m2{5, 2, 15, Minifloat::Specials::Ieee};
inline constexpr Minifloat f8_e4m3fn{4, 3, 7, Minifloat::Specials::TopCodeNan};
inline constexpr Minifloat f8_e5m2fnuz{5, 2, 16, Minifloat::Specials::NegativeZeroNan};
inline constexpr Minifloat f8_e4m3fnuz{4, 3, 8, Minifloat::Specials::NegativeZeroNan};
inline constexpr Minifloat f6_e3m2{3, 2, 3, Minifloat::Specials::None};
inline constexpr Minifloat f6_e2m3{2, 3, 1, Minifloat::Specials::None};
inline constexpr Minifloat f4_e2m1{2, 1, 1, Minifloat::Specials::None};

// An f8_e8m0 is all exponent: 2^(code - 127), or NaN for 0xff.
constexpr float decode_e8m0(std::uint8_t code) {
  if (code == 0xff) {
    return std::numeric_limits<float>::quiet_NaN();
  }
  return std::bit_cast<float>(code == 0 ? 1U << 22 : std::uint32_t{code} << 23);
}

// Element `index` of those that are packed from the low bit up, `bits` each, at most 8.
constexpr std::uint32_t packed_code(const std::uint8_t* bytes, std::uint64_t index,
                                    std::uint32_t bits) {
  const std::uint64_t at = index * bits / 8;
  const std::uint32_t shift = index * bits % 8;
  const std::uint32_t next = shift + bits > 8 ? bytes[at + 1] : 0;
  return ((bytes[at] | (next << 8)) >> shift) & ((1U << bits) - 1);
}

}  // namespace zt::sdk
