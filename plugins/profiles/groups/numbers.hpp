// The numbers that one part holds: codes, scales or zero points.
#pragma once

#include <functional>

#include "zt/sdk/minifloat.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::groups {

// Reads any range of them. The part must outlive it.
using Numbers = std::function<void(std::uint64_t first, std::span<float> out)>;

// Integer codes in little-endian words. Four bits in a u16:
//
//              byte 0         byte 1
//   lsb_first  code1 code0    code3 code2     (the high bits of a byte on the left)
//   msb_first  code2 code3    code0 code1
struct Packing {
  std::uint32_t bits = 8;
  std::size_t word_bytes = 1;
  bool msb_first = false;
  bool is_signed = false;
};
Numbers packed_integers(const sdk::Part& part, Packing packing);

// Of a float type of the MX family; else null.
const sdk::Minifloat* float_format(std::string_view type);
// The elements of a part by its dtype, f8_e8m0 or such a type. Else Unsupported.
Numbers elements(const sdk::Part& part);

// Packs one code a byte to `bits` each, from the low bit up. It overwrites `codes`.
void pack(std::span<std::uint8_t> codes, std::uint32_t bits, void* out);

}  // namespace zt::groups
