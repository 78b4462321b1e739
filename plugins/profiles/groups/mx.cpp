// zt.mx/1. Quantizing follows the OCP Microscaling specification, section 6.3: a block's scale is
// the largest power of two in it over the element type's largest, and elements saturate.
#include <cmath>

#include "groups/grid.hpp"
#include "groups/kernels.hpp"
#include "groups/layouts.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::groups {
namespace {

using sdk::Value;

// An MXINT8 element has six bits after the point.
constexpr float int8_step = 1.0F / 64;
constexpr std::uint8_t largest_scale = 254;

void dequantize(const sdk::Tensor& tensor, std::uint64_t first, std::span<float> values) {
  const sdk::Part& data = *tensor.find("data");
  const Numbers powers = elements(*tensor.find("scales"));
  const float step = data.type.empty() ? int8_step : 1;
  const auto scales = [&](std::uint64_t group, std::span<float> out) {
    powers(group, out);
    std::ranges::for_each(out, [step](float& scale) { scale *= step; });
  };
  (data.type.empty() ? packed_integers(data, {.is_signed = true}) : elements(data))(first, values);
  scale_range(Grid::of(tensor, "block_size"), scales, constant(0), first, values);
}

class MxQuantizer final : public sdk::Quantizer {
 public:
  MxQuantizer(const sdk::Tensor& tensor, const Value& options)
      : type_(options["type"].as_text()),
        format_(float_format(type_)),
        bits_(format_ != nullptr ? format_->bits() : 8),
        size_(options["block_size"].as_unsigned()),
        slab_(slab_of(tensor, size_, 8 / bits_)),
        count_(sdk::element_count(tensor.shape).value_or(0)) {}

  Plan plan() const override {
    const sdk::Part data{.dtype = format_ != nullptr ? ZT_DTYPE_U8 : ZT_DTYPE_I8,
                         .type = format_ != nullptr ? type_ : "",
                         .length = count_ / (8 / bits_)};
    const sdk::Part scales{.name = "scales", .type = "f8_e8m0", .length = count_ / size_};
    return {.tensor = {.attributes = Value::map({{"block_size", Value::integer(size_)}}),
                       .parts = {data, scales}},
            .slab = slab_,
            .slab_bytes = {slab_ / (8 / bits_), slab_ / size_}};
  }

  void quantize(std::uint64_t /*first*/, std::span<const float> values,
                void* const* parts) const override {
    const std::span scales(static_cast<std::uint8_t*>(parts[1]), values.size() / size_);
    choose_scales(values, scales);
    std::vector<float> factors(scales.size());
    std::vector<std::uint8_t> codes(values.size());
    if (format_ != nullptr) {
      std::ranges::transform(scales, factors.begin(), [](std::uint8_t scale) {
        return sdk::decode_e8m0(largest_scale - scale);  // its reciprocal
      });
      encode_floats(values, size_, factors.data(), *format_, codes.data());
    } else {
      std::ranges::transform(scales, factors.begin(), [](std::uint8_t scale) {
        return sdk::decode_e8m0(scale) * int8_step;
      });
      const std::vector<float> zeros(scales.size());
      encode_integers(values, size_, factors.data(), zeros.data(), {-127, 127}, codes.data());
    }
    pack(codes, bits_, parts[0]);
  }

 private:
  // An e8m0 has the bias of an f32, so the exponent field carries over.
  void choose_scales(std::span<const float> values, std::span<std::uint8_t> scales) const {
    const int headroom = format_ != nullptr ? std::ilogb(format_->decode(format_->largest())) : 0;
    std::vector<float> lows(scales.size());
    std::vector<float> highs(scales.size());
    find_ranges(values, size_, lows.data(), highs.data());
    std::ranges::transform(lows, highs, scales.begin(), [headroom](float low, float high) {
      const int exponent = (std::bit_cast<std::int32_t>(std::max(-low, high)) >> 23) & 0xff;
      return static_cast<std::uint8_t>(std::max(exponent - headroom, 0));
    });
  }

  std::string type_;
  const sdk::Minifloat* format_;  // null for MXINT8
  std::uint32_t bits_;
  std::uint64_t size_;
  std::uint64_t slab_;
  std::uint64_t count_;
};

}  // namespace

sdk::Layout mx() {
  return {
      .id = "zt.mx/1",
      .options = {{.name = "type",
                   .default_value = "f4_e2m1",
                   .help = "the type of an element",
                   .choices = {"f4_e2m1", "f8_e4m3fn", "f8_e5m2", "i8"}},
                  {.name = "block_size",
                   .type = ZT_OPTION_INTEGER,
                   .default_value = "32",
                   .help = "the elements that share a scale; OCP's formats have 32",
                   .minimum = "2"}},
      .check = check_mx,
      .plan =
          [](const sdk::Tensor& tensor, const Value& options) {
            return std::unique_ptr<sdk::Quantizer>(std::make_unique<MxQuantizer>(tensor, options));
          },
      .dequantize = dequantize};
}

}  // namespace zt::groups
