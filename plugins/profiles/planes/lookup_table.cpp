#include "planes/lookup_table.hpp"

#include <algorithm>

#include "planes/dispatch.hpp"

namespace zt::planes {
namespace {

// An entry is built as one word, which is 0 if it is empty:
//
//   bit 63   56     48                          0
//      | count | bits | values, the first lowest |
constexpr unsigned bits_shift = 8 * LookupTable::max_values;
constexpr unsigned count_shift = bits_shift + 8;
constexpr std::uint64_t values_mask = (std::uint64_t{1} << bits_shift) - 1;

// Fills the table for an index of `bits` bits. After a code of n bits, the rest of an index is what
// the table for n bits fewer says. In `narrower`, the table for n bits starts at 2^n.
void fill_entries(std::span<const Code> codes, unsigned bits, const std::uint64_t* narrower,
                  std::uint64_t* entry) {
  std::uint64_t* const end = entry + (std::size_t{1} << bits);
  for (const Code code : codes) {
    if (code.length > bits) {
      break;
    }
    const std::uint64_t head =
        (std::uint64_t{1} << count_shift) | (std::uint64_t{code.length} << bits_shift) | code.value;
    const std::size_t count = std::size_t{1} << (bits - code.length);
    const std::uint64_t* const rest = narrower + count;
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) {
      // A full entry has no room for another value, so the code then stands alone.
      const std::uint64_t kept = rest[i] >> count_shift == LookupTable::max_values ? 0 : rest[i];
      entry[i] = (kept & ~values_mask) + ((kept & values_mask) << 8) + head;
    }
    entry += count;
  }
  std::fill(entry, end, 0);
}

void fill_short_codes(std::span<const Code> codes, LookupTable* table) {
  alignas(64) std::array<std::uint64_t, LookupTable::size> narrower;
  for (unsigned bits = 0; bits + codes.front().length <= LookupTable::index_bits; ++bits) {
    fill_entries(codes, bits, narrower.data(), &narrower[std::size_t{1} << bits]);
  }
  fill_entries(codes, LookupTable::index_bits, narrower.data(), table->values.data());
#pragma omp simd
  for (std::size_t i = 0; i < LookupTable::size; ++i) {
    table->counts[i] = static_cast<std::uint8_t>(table->values[i] >> count_shift);
    table->bits[i] = static_cast<std::uint8_t>(table->values[i] >> bits_shift);
  }
}

}  // namespace

LookupTable::LookupTable(const CodeLengths& code_lengths) : lengths(code_lengths) {
  const std::vector<Code> codes = assign_codes(lengths);
  dispatch<fill_short_codes>(std::span(codes), this);
  for (const Code code : codes) {
    if (code.length > index_bits) {
      const unsigned spare = max_code_length - code.length;
      std::fill_n(&long_values[(code.bits << spare) % long_size], 1U << spare, code.value);
    }
  }
}

}  // namespace zt::planes
