// Canonical Huffman codes over bytes.
#pragma once

#include <array>

#include "common/frames/frames.hpp"

namespace zt::planes {

using sdk::Bytes;
using sdk::MutableBytes;

// Four codes and a partial byte fit in a 64-bit register.
inline constexpr unsigned max_code_length = 14;

using Histogram = std::array<std::uint32_t, 256>;
using CodeLengths = std::array<std::uint8_t, 256>;  // 0 for a value that does not occur

Histogram count_values(Bytes bytes);

// A complete code. At least two values must occur.
CodeLengths choose_lengths(const Histogram& counts);

// Whether every run of bits starts with exactly one code, and no code is too long.
bool is_complete(const CodeLengths& lengths);

struct Code {
  std::uint8_t value = 0;
  std::uint8_t length = 0;
  std::uint16_t bits = 0;
};

// In ascending order, which is by length and then by value.
std::vector<Code> assign_codes(const CodeLengths& lengths);

}  // namespace zt::planes
