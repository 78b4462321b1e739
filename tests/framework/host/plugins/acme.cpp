// What a chip vendor might ship: a tiled layout, a logical type, and a ggml type of its own.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "zt/sdk/plugin.hpp"

namespace {

namespace sdk = zt::sdk;

// A matrix of 8-bit codes in tiles of 32 x 32, tile after tile along each band of 32 rows, with one
// scale for the whole tensor.
constexpr std::uint64_t side = 32;
constexpr const char* tiled = R"(
  id: "acme.tiled/1"
  layout {
    parts { name: "tiles" dtype: "i8" per_element: true }
    parts { name: "scale" dtype: "f32" tensor_bytes: 4 }
    min_rank: 2
    max_rank: 2
  })";

bool is_tileable(const sdk::Tensor& tensor) {
  return tensor.shape.size() == 2 && tensor.shape[0] % side == 0 && tensor.shape[1] % side == 0;
}

std::uint64_t place_in_tiles(std::uint64_t element, std::uint64_t columns) {
  const std::uint64_t row = element / columns;
  const std::uint64_t column = element % columns;
  return (row / side * side * columns) + (column / side * side * side) + (row % side * side) +
         (column % side);
}

void check_tiled(const sdk::Tensor& tensor) {
  if (!is_tileable(tensor)) {
    sdk::fail(ZT_ERROR_MALFORMED, "both dimensions must be multiples of ", side);
  }
}

class Tiler : public sdk::Quantizer {
 public:
  Tiler(std::uint64_t rows, std::uint64_t columns, double peak)
      : rows_(rows), columns_(columns), peak_(static_cast<float>(peak)) {}

  Plan plan() const override {
    return {
        .tensor = {.parts = {{.name = "tiles", .dtype = ZT_DTYPE_I8, .length = rows_ * columns_},
                             {.name = "scale", .dtype = ZT_DTYPE_F32, .length = sizeof(float)}}},
        .slab = side * columns_,
        .slab_bytes = {side * columns_, 0},
        .scans = true};
  }
  void scan(std::span<const float> values) override {
    for (const float value : values) {
      scale_ = std::max(scale_, std::abs(value) / peak_);
    }
  }
  void summarize(std::size_t /*part*/, void* out) const override {
    std::memcpy(out, &scale_, sizeof scale_);
  }
  void quantize(std::uint64_t /*first*/, std::span<const float> values,
                void* const* parts) const override {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float code = scale_ > 0 ? std::round(values[i] / scale_) : 0;
      static_cast<std::int8_t*>(parts[0])[place_in_tiles(i, columns_)] =
          static_cast<std::int8_t>(std::clamp(code, -127.0F, 127.0F));
    }
  }

 private:
  std::uint64_t rows_;
  std::uint64_t columns_;
  float peak_;
  float scale_ = 0;
};

std::unique_ptr<sdk::Quantizer> plan_tiled(const sdk::Tensor& tensor, const sdk::Value& options) {
  if (!is_tileable(tensor)) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it is no matrix of whole tiles");
  }
  return std::make_unique<Tiler>(tensor.shape[0], tensor.shape[1], options["peak"].as_double());
}

void dequantize_tiled(const sdk::Tensor& tensor, std::uint64_t first, std::span<float> values) {
  float scale = 0;
  tensor.find("scale")->reader->read(0, std::as_writable_bytes(std::span(&scale, 1)));
  const std::uint64_t band = side * tensor.shape[1];
  std::vector<std::int8_t> codes(band);
  for (std::uint64_t i = 0; i < values.size(); ++i) {
    const std::uint64_t within = (first + i) % band;
    if (i == 0 || within == 0) {
      tensor.find("tiles")->reader->read(first + i - within,
                                         std::as_writable_bytes(std::span(codes)));
    }
    values[i] = static_cast<float>(codes[place_in_tiles(within, tensor.shape[1])]) * scale;
  }
}

// Sixteenths in a signed byte, of which -128 is reserved.
constexpr const char* sixteenths = R"(
  id: "acme.sixteenths/1"
  type { dtype: "i8" bits: 8 }
  vectors { name: "ends" hex: "7f 81 08" values: [7.9375, -7.9375, 0.5] inputs: [9, -9, 0.51] }
  vectors { name: "reserved" hex: "80" breaks: "LayoutData" })";

void check_sixteenths(const void* elements, std::size_t count) {
  if (std::memchr(elements, 0x80, count) != nullptr) {
    sdk::fail(ZT_ERROR_MALFORMED, "the code -128 is reserved");
  }
}

void from_sixteenths(const void* elements, std::size_t count, float* values) {
  std::ranges::transform(std::span(static_cast<const std::int8_t*>(elements), count), values,
                         [](std::int8_t code) { return static_cast<float>(code) / 16; });
}

void to_sixteenths(const float* values, std::size_t count, void* elements) {
  std::transform(values, values + count, static_cast<std::int8_t*>(elements), [](float value) {
    return static_cast<std::int8_t>(std::fmin(std::fmax(std::round(value * 16), -127.0F), 127.0F));
  });
}

// One bit for each of eight weights, set for +1 and clear for -1.
constexpr const char* signs = R"(
  id: "acme.signs/1"
  aliases { format: "gguf" name: "4242" }
  layout { block_elements: 8 parts { name: "data" dtype: "u8" block_bytes: 1 } })";

void quantize_signs(const float* values, std::size_t blocks, void* const* parts) {
  auto* bits = static_cast<std::uint8_t*>(parts[0]);
  std::fill_n(bits, blocks, 0);
  for (std::size_t i = 0; i < 8 * blocks; ++i) {
    bits[i / 8] |= static_cast<std::uint8_t>(values[i] >= 0 ? 1U << (i % 8) : 0);
  }
}

void dequantize_signs(const void* const* parts, std::size_t blocks, float* values) {
  const auto* bits = static_cast<const std::uint8_t*>(parts[0]);
  for (std::size_t i = 0; i < 8 * blocks; ++i) {
    values[i] = (bits[i / 8] >> (i % 8) & 1) != 0 ? 1 : -1;
  }
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Layout{.descriptor = tiled,
                         .options = {{"peak",
                                      ZT_OPTION_INTEGER,
                                      "127",
                                      "the code of the largest magnitude",
                                      {},
                                      false,
                                      "1",
                                      "127"}},
                         .check = check_tiled,
                         .plan = plan_tiled,
                         .dequantize = dequantize_tiled});
  plugin.add(sdk::Layout{.descriptor = signs,
                         .quantize_blocks = quantize_signs,
                         .dequantize_blocks = dequantize_signs});
  plugin.add(sdk::LogicalType{.descriptor = sixteenths,
                              .check = check_sixteenths,
                              .to_f32 = from_sixteenths,
                              .from_f32 = to_sixteenths});
}

}  // namespace

ZT_PLUGIN("acme", "2.1", describe)
