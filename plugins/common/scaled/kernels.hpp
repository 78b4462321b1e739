// The arithmetic of the lifted layouts, on vectors. Every target gives the same bits.
//
// Codes are one to a byte. Where there is a `size`, each run of that many values is a block, of
// which the last may be short, and the other arrays have an item for each block.
#pragma once

#include <cstddef>
#include <span>

#include "zt/sdk/minifloat.hpp"

namespace zt::scaled {

enum class Code : std::uint8_t { Unsigned, Signed, E4m3, E2m1, E5m2 };

// In a stream, the first code is in the lowest bits; only codes of 4 bits may have the other order.
struct Packing {
  std::uint32_t bits = 8;
  bool high_first = false;
};

// A code is (value - bias) / scale, within the limits and rounded to even, less `least`.
struct Levels {
  float least;
  float most;
};

// A value is (number - zero) * scale + bias.
struct Scaling {
  std::size_t size;
  const float* scales;
  const float* zeros;
  const float* biases = nullptr;
};

struct Kernels {
  using Values = std::span<const float>;

  const char* target;

  // Both take whole eights of codes. `unpack` reads up to 8 bytes past them.
  void (*unpack)(const std::uint8_t* stream, Packing, std::span<std::uint8_t> codes);
  void (*pack)(std::span<const std::uint8_t> codes, Packing, std::uint8_t* stream);

  void (*to_floats)(Code, const std::uint8_t* codes, std::span<float> values);
  void (*apply_scales)(std::span<float> values, const Scaling&);
  // Both of those in one pass.
  void (*decode)(Code, const std::uint8_t* codes, const Scaling&, std::span<float> values);

  void (*find_ranges)(Values, std::size_t size, float* lows, float* highs);
  void (*encode_integers)(Values, std::size_t size, const float* scales, const float* biases,
                          Levels, std::uint8_t* codes);
  // The nearest finite number of the format to value * factor, or to value / factor + 0.
  void (*encode_floats)(Values, std::size_t size, const float* factors, bool divides,
                        const sdk::Minifloat&, std::uint8_t* codes);
  // How many thresholds are below value * factor.
  void (*count_thresholds)(Values, std::size_t size, const float* factors, Values thresholds,
                           std::uint8_t* codes);
};

// Those that this processor runs, the fastest first.
std::span<const Kernels> kernel_targets();
inline const Kernels& kernels() { return kernel_targets().front(); }

}  // namespace zt::scaled
