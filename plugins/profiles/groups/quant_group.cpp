// zt.quant_group/1. Quantizing rounds to the nearest of evenly spaced levels, one of which is 0.
#include <cmath>
#include <cstring>

#include "groups/grid.hpp"
#include "groups/kernels.hpp"
#include "groups/layouts.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::groups {
namespace {

using sdk::Value;

// The profile does not say when codes are signed. GPTQ and AWQ keep unsigned ones in i32 words, so
// a signed dtype makes signed codes only if each fills its word or there is no zero point.
Numbers codes_of(const sdk::Part& part, const sdk::Tensor& tensor) {
  const Value& attributes = tensor.attributes;
  const zt_dtype word = tensor.find("data")->dtype;
  const Value packing = attributes["packing"];
  const bool may_be_signed = packing["per_word"].as_unsigned() == 1 ||
                             attributes["zero_point"]["form"].as_text() == "none";
  return packed_integers(part,
                         {.bits = static_cast<std::uint32_t>(attributes["bits"].as_unsigned()),
                          .word_bytes = sdk::dtypes.at(word).width,
                          .msb_first = packing["order"].as_text() == "msb_first",
                          .is_signed = word >= ZT_DTYPE_I8 && may_be_signed});
}

Numbers zeros_of(const sdk::Tensor& tensor) {
  const Value point = tensor.attributes["zero_point"];
  const sdk::Part* zeros = tensor.find("zeros");
  if (zeros == nullptr) {
    return constant(point.contains("value") ? static_cast<float>(point["value"].as_signed()) : 0);
  }
  if (point["packing"].as_text() != "plain") {
    return codes_of(*zeros, tensor);
  }
  return elements(*zeros);
}

void dequantize(const sdk::Tensor& tensor, std::uint64_t first, std::span<float> values) {
  codes_of(*tensor.find("data"), tensor)(first, values);
  scale_range(Grid::of(tensor, "group_size"), elements(*tensor.find("scales")), zeros_of(tensor),
              first, values);
}

class GroupQuantizer final : public sdk::Quantizer {
 public:
  GroupQuantizer(const sdk::Tensor& tensor, const Value& options)
      : axis_(tensor.shape.size() - 1),
        count_(sdk::element_count(tensor.shape).value_or(0)),
        bits_(options["bits"].as_text().front() - '0'),
        word_(bits_ < 8 && count_ % (32 / bits_) == 0 ? ZT_DTYPE_U32 : ZT_DTYPE_U8),
        scale_dtype_(sdk::parse_dtype(options["scales"].as_text()).value_or(ZT_DTYPE_F16)),
        symmetric_(options["symmetric"].as_bool()),
        size_(group_size(tensor, options)),
        slab_(slab_of(tensor, size_, per_word())) {}

  Plan plan() const override {
    Plan plan{.tensor = {.attributes = attributes()}, .slab = slab_};
    const auto add = [&](const char* name, zt_dtype dtype, std::uint64_t elements_each) {
      const std::uint64_t width = sdk::dtypes.at(dtype).width;
      plan.tensor.parts.push_back(
          {.name = name, .dtype = dtype, .length = count_ / elements_each * width});
      plan.slab_bytes.push_back(slab_ / elements_each * width);
    };
    add("data", word_, per_word());
    add("scales", scale_dtype_, size_);
    if (!symmetric_) {
      add("zeros", ZT_DTYPE_U8, size_);
    }
    return plan;
  }

  void quantize(std::uint64_t /*first*/, std::span<const float> values,
                void* const* parts) const override {
    const std::size_t groups = values.size() / size_;
    std::vector<float> lows(groups);
    std::vector<float> highs(groups);
    find_ranges(values, size_, lows.data(), highs.data());
    std::vector<float> scales(groups);
    std::vector<float> zeros(groups, static_cast<float>(middle()));
    const CodeLimits limits{symmetric_ ? 1.0F : 0.0F, static_cast<float>((2 * middle()) - 1)};
    for (std::size_t i = 0; i < groups; ++i) {
      const double range =
          symmetric_ ? 2.0 * std::max(-lows[i], highs[i]) : static_cast<double>(highs[i]) - lows[i];
      scales[i] =
          store_scale(static_cast<float>(range / (limits.most - limits.least)), parts[1], i);
      if (!symmetric_) {
        zeros[i] = std::min(std::rint(-lows[i] / scales[i]), limits.most);
        static_cast<std::uint8_t*>(parts[2])[i] = static_cast<std::uint8_t>(zeros[i]);
      }
    }
    std::vector<std::uint8_t> codes(values.size());
    encode_integers(values, size_, scales.data(), zeros.data(), limits, codes.data());
    pack(codes, bits_, parts[0]);
  }

 private:
  // A whole row is written as its length: the profile's prose and equations disagree about 0.
  static std::uint64_t group_size(const sdk::Tensor& tensor, const Value& options) {
    const std::uint64_t size = options["group_size"].as_unsigned();
    return size != 0 ? size : std::max<std::uint64_t>(tensor.shape.back(), 1);
  }
  std::uint64_t per_word() const { return 8 * sdk::dtypes.at(word_).width / bits_; }
  std::uint32_t middle() const { return 1U << (bits_ - 1); }

  Value attributes() const {
    const Value packing = Value::map({{"word", Value::text(sdk::dtypes.at(word_).name)},
                                      {"order", Value::text("lsb_first")},
                                      {"per_word", Value::integer(per_word())}});
    const Value zero_point =
        symmetric_
            ? Value::map({{"form", Value::text("implied")}, {"value", Value::integer(middle())}})
            : Value::map({{"form", Value::text("tensor")}, {"packing", Value::text("plain")}});
    const char* form = scale_dtype_ == ZT_DTYPE_F32 ? "f32_factors" : "f16_factors";
    return Value::map({{"bits", Value::integer(bits_)},
                       {"group_size", Value::integer(size_)},
                       {"axis", Value::integer(axis_)},
                       {"packing", packing},
                       {"scale_form", Value::text(form)},
                       {"zero_point", zero_point}});
  }

  // Gives the scale as it is stored. It is rounded up, so that no value falls outside the levels,
  // and is never 0, so that it can be divided by.
  float store_scale(float wanted, void* scales, std::size_t index) const {
    wanted = std::max(wanted, std::numeric_limits<float>::min());
    if (scale_dtype_ == ZT_DTYPE_F32) {
      std::memcpy(static_cast<std::byte*>(scales) + (index * sizeof(wanted)), &wanted,
                  sizeof(wanted));
      return wanted;
    }
    return scale_dtype_ == ZT_DTYPE_F16 ? store_half<sdk::f16>(wanted, scales, index)
                                        : store_half<sdk::bf16>(wanted, scales, index);
  }

  template <const sdk::Minifloat& Format>
  static float store_half(float wanted, void* scales, std::size_t index) {
    const std::uint32_t nearest = Format.encode(wanted);
    const auto code = static_cast<std::uint16_t>(nearest + (Format.decode(nearest) < wanted));
    if (code > Format.largest()) {
      sdk::fail(ZT_ERROR_INVALID_INPUT,
                "its values are too large for 16-bit scales; add the option scales=f32");
    }
    std::memcpy(static_cast<std::byte*>(scales) + (index * sizeof(code)), &code, sizeof(code));
    return Format.decode(code);
  }

  std::size_t axis_;
  std::uint64_t count_;
  std::uint32_t bits_;
  zt_dtype word_;
  zt_dtype scale_dtype_;
  bool symmetric_;
  std::uint64_t size_;
  std::uint64_t slab_;
};

}  // namespace

sdk::Layout quant_group() {
  return {.id = "zt.quant_group/1",
          .options = {{.name = "bits",
                       .default_value = "4",
                       .help = "the width of a code",
                       .choices = {"2", "4", "8"}},
                      {.name = "group_size",
                       .type = ZT_OPTION_INTEGER,
                       .default_value = "32",
                       .help = "the elements that share a scale; 0 for a whole row",
                       .minimum = "0"},
                      {.name = "symmetric",
                       .type = ZT_OPTION_BOOL,
                       .default_value = "false",
                       .help = "centre the levels on 0, and store no zero points"},
                      {.name = "scales",
                       .default_value = "f16",
                       .help = "the dtype of the scales",
                       .choices = {"f16", "bf16", "f32"}}},
          .check = check_quant_group,
          .plan =
              [](const sdk::Tensor& tensor, const Value& options) {
                return std::unique_ptr<sdk::Quantizer>(
                    std::make_unique<GroupQuantizer>(tensor, options));
              },
          .dequantize = dequantize};
}

}  // namespace zt::groups
