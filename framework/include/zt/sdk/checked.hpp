// Arithmetic on sizes that come from a file. An overflow gives no value, so calls can be nested.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

namespace zt::sdk {

using Checked = std::optional<std::uint64_t>;

constexpr Checked checked_add(Checked a, Checked b) {
  std::uint64_t sum = 0;
  return a && b && !__builtin_add_overflow(*a, *b, &sum) ? Checked(sum) : std::nullopt;
}

constexpr Checked checked_mul(Checked a, Checked b) {
  std::uint64_t product = 0;
  return a && b && !__builtin_mul_overflow(*a, *b, &product) ? Checked(product) : std::nullopt;
}

constexpr std::uint64_t ceil_div(std::uint64_t amount, std::uint64_t unit) {
  return (amount / unit) + (amount % unit != 0 ? 1 : 0);
}

// The first multiple of `unit` from `amount` on.
constexpr Checked round_up(Checked amount, std::uint64_t unit) {
  return amount ? checked_mul(ceil_div(*amount, unit), unit) : std::nullopt;
}

// The product of a shape: 1 for a scalar, and 0 if any dimension is.
constexpr Checked element_count(std::span<const std::uint64_t> shape) {
  if (std::find(shape.begin(), shape.end(), 0U) != shape.end()) {
    return 0;
  }
  Checked count = 1;
  for (const std::uint64_t dimension : shape) {
    count = checked_mul(count, dimension);
  }
  return count;
}

// The bytes that hold `count` elements of `bits` each.
constexpr Checked packed_length(Checked count, std::uint64_t bits) {
  if (!count) {
    return std::nullopt;
  }
  return checked_add(checked_mul(*count / 8, bits), ceil_div(*count % 8 * bits, 8));
}

// Whether `length` bytes from `offset` lie within `size`.
constexpr bool within(std::uint64_t offset, std::uint64_t length, std::uint64_t size) {
  return offset <= size && length <= size - offset;
}

}  // namespace zt::sdk
