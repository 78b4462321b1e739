#include <bit>
#include <cmath>
#include <limits>

#include "zt/cbor.hpp"

namespace zt {
namespace {

// IEEE binary16: | sign 1 | exponent 5 | fraction 10 |
constexpr std::uint64_t half_sign = 0x8000;
constexpr std::uint64_t half_infinity = 0x7c00;
constexpr std::uint64_t half_nan = 0x7e00;
constexpr int half_fraction_bits = 10;
constexpr std::uint64_t half_unit = 1U << half_fraction_bits;
constexpr int half_least_exponent = -14;
constexpr double half_max = 65504;

double from_half(std::uint64_t bits) {
  const std::uint64_t rest = bits & ~half_sign;
  double magnitude = std::numeric_limits<double>::quiet_NaN();
  if (rest == half_infinity) {
    magnitude = std::numeric_limits<double>::infinity();
  } else if (rest < half_infinity) {
    // Subnormals share the exponent of the first normal binade.
    const std::uint64_t binade = std::max<std::uint64_t>(rest / half_unit, 1) - 1;
    magnitude = std::ldexp(static_cast<double>(rest - (binade * half_unit)),
                           static_cast<int>(binade) + half_least_exponent - half_fraction_bits);
  }
  return (bits & half_sign) != 0 ? -magnitude : magnitude;
}

// Nothing unless it is exact.
std::optional<std::uint64_t> to_half(double value) {
  const std::uint64_t sign = std::signbit(value) ? half_sign : 0;
  const double magnitude = std::fabs(value);
  if (std::isinf(value)) {
    return sign | half_infinity;
  }
  if (magnitude > half_max) {
    return std::nullopt;
  }
  const int exponent = std::max(std::ilogb(magnitude), half_least_exponent);
  const double steps = std::ldexp(magnitude, half_fraction_bits - exponent);
  if (steps != std::floor(steps)) {
    return std::nullopt;
  }
  const auto binade = static_cast<std::uint64_t>(exponent - half_least_exponent);
  return sign | ((binade * half_unit) + static_cast<std::uint64_t>(steps));
}

}  // namespace

CborHead shortest_head(CborMajor major, std::uint64_t argument) {
  if (argument < cbor_first_wide) {
    return {major, 0, argument};
  }
  const auto bytes = static_cast<unsigned>((std::bit_width(argument) + 7) / 8);
  return {major, static_cast<std::uint8_t>(std::bit_ceil(bytes)), argument};
}

CborHead float_head(double value) {
  if (const auto half = std::isnan(value) ? half_nan : to_half(value)) {
    return {CborMajor::Simple, 2, *half};
  }
  if (std::fabs(value) <= std::numeric_limits<float>::max()) {
    if (const auto single = static_cast<float>(value); single == value) {
      return {CborMajor::Simple, 4, std::bit_cast<std::uint32_t>(single)};
    }
  }
  return {CborMajor::Simple, 8, std::bit_cast<std::uint64_t>(value)};
}

double float_of(const CborHead& head) {
  if (head.width == 2) {
    return from_half(head.argument);
  }
  return head.width == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(head.argument))
                         : std::bit_cast<double>(head.argument);
}

}  // namespace zt
