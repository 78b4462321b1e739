// NormalFloat4, the 4-bit type of QLoRA. Each block of 64 weights has one scale, its largest
// magnitude, and each weight is the nearest of 16 levels times that scale.
//
//   codes   | 32 bytes: weight 0 in the high half of byte 0, weight 1 in the low half, ... |
//   scales  | f32 |
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <zt/sdk/plugin.hpp>

namespace {

namespace sdk = zt::sdk;

constexpr std::size_t block = 64;

// The host derives the rules on shapes, parts and sizes from this.
constexpr const char* descriptor = R"(
  id: "example.nf4/1"
  summary: "NormalFloat4 codes with a scale for each block of 64"
  layout {
    block_elements: 64
    parts { name: "codes"  dtype: "u8"  block_bytes: 32 }
    parts { name: "scales" dtype: "f32" block_bytes: 4 }
  }
  vectors {
    name: "the ends and the middle"
    shape: [1, 64]
    inputs: [-2, 2, 0.01, 0.15, -1.4, 1.9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
             0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
             0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    parts { name: "codes"  hex: "0f781f77777777777777777777777777 77777777777777777777777777777777" }
    parts { name: "scales" hex: "00000040" }
    values: [-2, 2, 0, 0.1591605991, -1.392385602, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
             0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
             0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
  }
  vectors {
    name: "a negative scale"
    shape: [1, 64]
    parts { name: "codes"  hex: "77777777777777777777777777777777 77777777777777777777777777777777" }
    parts { name: "scales" hex: "000000c0" }
    breaks: "LayoutData"
  }
)";

// Quantiles of the normal distribution, scaled to [-1, 1], with an exact zero.
constexpr std::array<float, 16> levels = {
    -1.0F,          -0.6961928010F, -0.5250730515F, -0.3949174881F,
    -0.2844413817F, -0.1847734302F, -0.0910500363F, 0.0F,
    0.0795802996F,  0.1609302014F,  0.2461123019F,  0.3379152417F,
    0.4407098293F,  0.5626170039F,  0.7229568362F,  1.0F};

unsigned nearest_level(float value) {
  unsigned code = 0;
  for (std::size_t i = 1; i < levels.size(); ++i) {
    code += value > (levels[i - 1] + levels[i]) / 2 ? 1 : 0;
  }
  return code;
}

// The host calls these two on all its threads. `parts` follows the descriptor's order.
void quantize(const float* values, std::size_t blocks, void* const* parts) {
  auto* codes = static_cast<std::uint8_t*>(parts[0]);
  auto* scales = static_cast<std::byte*>(parts[1]);
  for (std::size_t b = 0; b < blocks; ++b, values += block) {
    float scale = 0;
    for (std::size_t i = 0; i < block; ++i) {
      scale = std::max(scale, std::abs(values[i]));
    }
    std::memcpy(scales + (b * sizeof scale), &scale, sizeof scale);  // a part may be unaligned
    const auto code = [&](float value) { return nearest_level(scale > 0 ? value / scale : 0); };
    for (std::size_t i = 0; i < block; i += 2) {
      *codes++ = static_cast<std::uint8_t>(code(values[i]) << 4 | code(values[i + 1]));
    }
  }
}

void dequantize(const void* const* parts, std::size_t blocks, float* values) {
  const auto* codes = static_cast<const std::uint8_t*>(parts[0]);
  const auto* scales = static_cast<const std::byte*>(parts[1]);
  for (std::size_t b = 0; b < blocks; ++b) {
    float scale = 0;
    std::memcpy(&scale, scales + (b * sizeof scale), sizeof scale);
    for (std::size_t i = 0; i < block; i += 2, ++codes) {
      *values++ = levels[*codes >> 4] * scale;
      *values++ = levels[*codes & 15] * scale;
    }
  }
}

// A rule on the data, which a descriptor cannot state. The host adds the file, tensor and rule.
void check_scales(const sdk::Tensor& tensor) {
  const sdk::Part& part = *tensor.find("scales");
  const std::uint64_t count = part.length / sizeof(float);
  std::array<float, 4096> piece{};
  for (std::uint64_t first = 0; first < count; first += piece.size()) {
    const std::span scales(piece.data(), std::min<std::uint64_t>(piece.size(), count - first));
    part.reader->read(first * sizeof(float), std::as_writable_bytes(scales));
    for (std::size_t i = 0; i < scales.size(); ++i) {
      if (!std::isfinite(scales[i]) || scales[i] < 0) {
        sdk::fail(ZT_ERROR_MALFORMED, "the scale of block ", first + i, " is no magnitude");
      }
    }
  }
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Layout{.descriptor = descriptor,
                         .check_data = check_scales,
                         .quantize_blocks = quantize,
                         .dequantize_blocks = dequantize});
}

}  // namespace

ZT_PLUGIN("nf4", "1.0", describe)
