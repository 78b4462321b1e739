// Four bits a weight, the first in a byte's low half, and a scale a row: (code - 8) * scale.
#include <cmath>
#include <cstring>

#include "acme.hpp"

// From this the host validates such a tensor, and slices, reorders and stacks its rows.
constexpr const char* descriptor = R"(
  id: "acme.w4/1"
  required_features: "by_row"
  layout {
    parts { name: "codes"  dtype: "u8"  by_row { element_bits: "4" } }
    parts { name: "scales" dtype: "f32" by_row {} }
  }
  vectors {
    name: "an odd row"  shape: [1, 3]  inputs: [3.5, -1.4, 0.2]  values: [3.5, -1.5, 0]
    parts { name: "codes" hex: "5f 08" }  parts { name: "scales" hex: "0000003f" }
  })";

static void quantize(const float* values, std::size_t columns, void* const* parts) {
  float scale = 0;
  for (std::size_t i = 0; i < columns; ++i) {
    scale = std::max(scale, std::abs(values[i]) / 7);
  }
  std::memcpy(parts[1], &scale, sizeof scale);
  auto* codes = static_cast<std::uint8_t*>(std::memset(parts[0], 0, (columns + 1) / 2));
  for (std::size_t i = 0; i < columns; ++i) {
    const float code = scale > 0 ? std::clamp(std::round(values[i] / scale), -7.0F, 7.0F) : 0;
    codes[i / 2] |= static_cast<unsigned>(code + 8) << (i % 2 * 4);
  }
}

static void dequantize(const void* const* parts, std::size_t columns, float* values) {
  float scale = 0;
  std::memcpy(&scale, parts[1], sizeof scale);
  const auto* codes = static_cast<const std::uint8_t*>(parts[0]);
  for (std::size_t i = 0; i < columns; ++i) {
    values[i] = static_cast<float>((codes[i / 2] >> (i % 2 * 4) & 15) - 8) * scale;
  }
}

void add_w4(sdk::Plugin& plugin) {
  plugin.add(sdk::Layout{
      .descriptor = descriptor, .quantize_row = quantize, .dequantize_row = dequantize});
}
