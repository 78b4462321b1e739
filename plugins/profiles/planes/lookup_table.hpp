// Finds the values whose Huffman codes start a window: a stream's next bits, the first highest.
#pragma once

#include "planes/prefix_code.hpp"

namespace zt::planes {

// An entry has the codes that lie whole in the window's first `index_bits`, up to `max_values`.
// It is empty where a longer code starts.
//
// Each field has an array of its own, because the next look-up waits for `bits`, and a load whose
// index is not scaled takes a cycle less on AMD processors.
struct LookupTable {
  static constexpr unsigned index_bits = 11;
  static constexpr unsigned max_values = 6;
  static constexpr std::size_t size = std::size_t{1} << index_bits;
  // Long codes sort last, and all 256 could start no more runs of `max_code_length` bits than this.
  static constexpr std::size_t long_size = 256 << (max_code_length - index_bits - 1);

  // The code must be complete.
  explicit LookupTable(const CodeLengths& code_lengths);

  static std::size_t index(std::uint64_t window) { return window >> (64 - index_bits); }

  // For a window whose entry is empty.
  std::uint8_t long_value(std::uint64_t window) const {
    return long_values[(window >> (64 - max_code_length)) % long_size];
  }

  alignas(64) std::array<std::uint64_t, size> values;  // the first lowest, then any bytes
  std::array<std::uint8_t, size> counts;
  std::array<std::uint8_t, size> bits;
  std::array<std::uint8_t, long_size> long_values;
  CodeLengths lengths;
};

}  // namespace zt::planes
