// Serializes the fields of a protobuf message.
#pragma once

#include "support/damage.hpp"

namespace zt::testing {

inline std::string varint(std::uint64_t value) {
  return value < 128 ? little(value, 1) : little(value | 128, 1) + varint(value >> 7);
}
inline std::string field(std::uint64_t number, std::uint64_t value) {
  return varint(number * 8) + varint(value);
}
inline std::string field(std::uint64_t number, const std::string& bytes) {
  return varint((number * 8) + 2) + varint(bytes.size()) + bytes;
}

}  // namespace zt::testing
