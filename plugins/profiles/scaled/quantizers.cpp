// Quantizing to ztconvert.scaled/1. Each method has the arithmetic of the library that reads its
// result, down to the order of roundings.
#include <cmath>
#include <cstring>

#include "scaled/layouts.hpp"

namespace zt::scaled {
namespace {

using sdk::Value;
using Values = std::span<const float>;

constexpr float largest_e4m3 = 448;
constexpr float largest_e2m1 = 6;

// Whole slabs on their way to codes.
struct Batch {
  Values values;
  std::uint64_t columns;
  Blocks blocks;
  std::string_view scale_type;
  std::uint8_t* codes;
  void* const* parts;  // data, scales and perhaps biases

  // The type of scales if it has 16 bits; else null.
  const sdk::Minifloat* half() const {
    return scale_type == "f32" ? nullptr : scale_type == "f16" ? &sdk::f16 : &sdk::bf16;
  }
  // Stores item `index` of a part, and gives it as it is stored. `reach` times it must be finite.
  float store(std::size_t part, std::size_t index, float number, float reach = 1) const {
    auto* out = static_cast<std::byte*>(parts[part]);
    if (const sdk::Minifloat* type = half()) {
      const auto code = static_cast<std::uint16_t>(type->encode(number));
      std::memcpy(out + (index * sizeof(code)), &code, sizeof(code));
      number = type->decode(code);
    } else {
      std::memcpy(out + (index * sizeof(number)), &number, sizeof(number));
    }
    require_finite(number * reach);
    return number;
  }
  void require_finite(float number) const {
    if (!std::isfinite(number)) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "its values are too large for scales in ", scale_type);
    }
  }
};

// Transformers' fine-grained FP8.
void encode_fp8_blocks(const Batch& batch) {
  const std::size_t groups = batch.columns / batch.blocks.columns;
  const std::size_t band = batch.blocks.rows * batch.columns;
  for (std::size_t first = 0; first < batch.values.size(); first += band) {
    const std::vector<float> by_row =
        find_magnitudes(batch.values.subspan(first, band), batch.blocks.columns);
    std::vector<float> factors(groups);
    for (std::size_t row = 0; row < by_row.size(); row += groups) {
      std::ranges::transform(factors, std::span(by_row).subspan(row), factors.begin(),
                             std::ranges::max);
    }
    std::size_t block = first / band * groups;
    for (float& factor : factors) {
      factor =
          factor == 0 ? 1 : std::min(1 / factor * largest_e4m3, std::numeric_limits<float>::max());
      batch.store(1, block++, 1 / factor, largest_e4m3);
    }
    for (std::size_t at = first; at < first + band; at += batch.columns) {
      kernels().encode_floats(batch.values.subspan(at, batch.columns), batch.blocks.columns,
                              factors.data(), false, sdk::f8_e4m3fn, batch.codes + at);
    }
  }
}

// compressed-tensors' scales, with which the largest magnitude of a block becomes `steps`.
std::vector<float> store_symmetric_scales(const Batch& batch, float steps) {
  const int mantissa_bits =
      batch.half() != nullptr ? static_cast<int>(batch.half()->mantissa_bits) : 23;
  const float epsilon = std::ldexp(1.0F, -mantissa_bits);
  std::vector<float> scales = find_magnitudes(batch.values, batch.blocks.columns);
  for (std::size_t i = 0; i < scales.size(); ++i) {
    scales[i] = batch.store(1, i, scales[i] / steps, std::ceil(steps));
    scales[i] = scales[i] != 0 ? scales[i] : batch.store(1, i, epsilon);
  }
  return scales;
}

void encode_fp8_rows(const Batch& batch) {
  kernels().encode_floats(batch.values, batch.blocks.columns,
                          store_symmetric_scales(batch, largest_e4m3).data(), true, sdk::f8_e4m3fn,
                          batch.codes);
}

void encode_symmetric(const Batch& batch) {
  const auto middle = static_cast<float>(batch.blocks.zero_point);
  const std::vector<float> scales = store_symmetric_scales(batch, middle - 0.5F);
  kernels().encode_integers(batch.values, batch.blocks.columns, scales.data(),
                            std::vector<float>(scales.size()).data(), {-middle, middle - 1},
                            batch.codes);
}

// MLX's: the end of the range that is further from 0 is a level, and so is 0.
void encode_affine(const Batch& batch) {
  const auto most = static_cast<float>((1U << batch.blocks.bits) - 1);
  std::vector<float> scales(batch.values.size() / batch.blocks.columns);
  std::vector<float> biases(scales.size());
  std::vector<float> lows(scales.size());
  std::vector<float> highs(scales.size());
  kernels().find_ranges(batch.values, batch.blocks.columns, lows.data(), highs.data());
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const bool from_low = std::abs(lows[i]) > std::abs(highs[i]);
    const float edge = from_low ? lows[i] : highs[i];
    const float step = std::max((highs[i] - lows[i]) / most, 1e-7F) * (from_low ? 1.0F : -1.0F);
    const float steps = std::rint(edge / step);
    const bool adjusts = steps != 0 && std::isfinite(steps);
    scales[i] = adjusts ? edge / steps : step;
    biases[i] = steps != 0 ? edge : 0;
    batch.store(1, i, scales[i], most);
    batch.store(2, i, biases[i]);
  }
  kernels().encode_integers(batch.values, batch.blocks.columns, scales.data(), biases.data(),
                            {0, most}, batch.codes);
}

// MLX's: the least power of two with which no value saturates.
void encode_mxfp4(const Batch& batch) {
  std::vector<float> scales = find_magnitudes(batch.values, batch.blocks.columns);
  auto* exponent = static_cast<std::uint8_t*>(batch.parts[1]);
  for (float& scale : scales) {
    batch.require_finite(scale * (4.0F / 3));
    const float least = scale / largest_e2m1;
    const std::uint32_t rounded_up = (std::bit_cast<std::uint32_t>(least) + 0x7fffff) >> 23;
    *exponent = static_cast<std::uint8_t>(least > sdk::decode_e8m0(0) ? rounded_up : 0);
    scale = sdk::decode_e8m0(*exponent++);
  }
  kernels().encode_floats(batch.values, batch.blocks.columns, scales.data(), true, sdk::f4_e2m1,
                          batch.codes);
}

struct Method {
  const char* name;
  void (*encode)(const Batch&);
  std::string_view code_type;
  std::uint32_t bits;           // 0 for the option's
  std::string_view scale_type;  // empty for the option's
  std::uint64_t block_rows;
  std::uint64_t block_columns;  // unless the option gives them; 0 for a whole row
};

constexpr Method methods[] = {
    {"symmetric", encode_symmetric, "u32", 0, "", 1, 128},
    {"affine", encode_affine, "u32", 0, "", 1, 64},
    {"fp8_blocks", encode_fp8_blocks, "f8_e4m3fn", 8, "f32", 128, 128},
    {"fp8_rows", encode_fp8_rows, "f8_e4m3fn", 8, "", 1, 0},
    {"mxfp4", encode_mxfp4, "f4_e2m1", 4, "f8_e8m0", 1, 32},
};

class ScaledQuantizer final : public sdk::Quantizer {
 public:
  ScaledQuantizer(const sdk::Tensor& tensor, const Value& options)
      : method_(*std::ranges::find(methods, options["method"].as_text(), &Method::name)),
        scale_type_(method_.scale_type.empty() ? options["scales"].as_text() : method_.scale_type),
        count_(sdk::element_count(tensor.shape).value_or(0)),
        columns_(tensor.shape.back()),
        blocks_(choose_blocks(options)) {
    const std::uint64_t rows = tensor.shape[tensor.shape.size() - 2];
    const std::uint64_t word_bits = method_.code_type == "u32" ? 32 : 8;
    if (count_ == 0 || rows % blocks_.rows != 0 || columns_ % blocks_.columns != 0) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "its ", rows, " rows of ", columns_,
                " elements are no whole number of blocks of ", blocks_.rows, " by ",
                blocks_.columns);
    }
    if (columns_ * blocks_.bits % word_bits != 0 || (blocks_.bits != 8 && columns_ % 8 != 0)) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "its rows of ", columns_, " codes do not fill whole words");
    }
  }

  Plan plan() const override {
    Plan plan{.tensor = {.attributes = blocks_.attributes()}, .slab = blocks_.rows * columns_};
    const auto add = [&](const char* name, std::string_view type, std::uint64_t bytes) {
      plan.tensor.parts.push_back(make_part(name, type, count_ / plan.slab * bytes));
      plan.slab_bytes.push_back(bytes);
    };
    const std::uint64_t scale_bytes =
        columns_ / blocks_.columns * sdk::dtypes.at(make_part("", scale_type_).dtype).width;
    add("data", method_.code_type, plan.slab * blocks_.bits / 8);
    add("scales", scale_type_, scale_bytes);
    if (method_.encode == encode_affine) {
      add("biases", scale_type_, scale_bytes);
    }
    return plan;
  }

  void quantize(std::uint64_t /*first*/, Values values, void* const* parts) const override {
    auto* data = static_cast<std::uint8_t*>(parts[0]);
    std::vector<std::uint8_t> codes(blocks_.bits == 8 ? 0 : values.size());
    method_.encode(
        {values, columns_, blocks_, scale_type_, codes.empty() ? data : codes.data(), parts});
    kernels().pack(codes, {blocks_.bits}, data);
  }

 private:
  Blocks choose_blocks(const Value& options) const {
    const std::int64_t asked = options["group_size"].as_signed();
    if (asked < 0) {
      sdk::misuse("the option group_size must not be negative");
    }
    const std::uint64_t columns = asked != 0 ? asked : method_.block_columns;
    const std::uint32_t bits =
        method_.bits != 0 ? method_.bits : options["bits"].as_text().front() - '0';
    return {.bits = bits,
            .rows = method_.block_rows,
            .columns = columns != 0 ? columns : columns_,
            .zero_point = method_.encode == encode_symmetric ? 1U << (bits - 1) : 0};
  }

  const Method& method_;
  std::string scale_type_;
  std::uint64_t count_;
  std::uint64_t columns_;
  Blocks blocks_;
};

}  // namespace

std::vector<float> find_magnitudes(Values values, std::size_t size) {
  std::vector<float> lows(sdk::ceil_div(values.size(), size));
  std::vector<float> highs(lows.size());
  kernels().find_ranges(values, size, lows.data(), highs.data());
  std::ranges::transform(lows, highs, highs.begin(),
                         [](float low, float high) { return std::max(high, -low); });
  return highs;
}

std::unique_ptr<sdk::Quantizer> plan_scaled(const sdk::Tensor& tensor, const Value& options) {
  return std::make_unique<ScaledQuantizer>(tensor, options);
}

std::vector<sdk::Option> scaled_options() {
  sdk::Names names;
  std::ranges::transform(methods, std::back_inserter(names), &Method::name);
  return {{.name = "method",
           .default_value = "symmetric",
           .help = "the kind of codes, and how scales are chosen",
           .choices = names},
          {.name = "bits",
           .default_value = "4",
           .help = "the width of an integer code",
           .choices = {"2", "3", "4", "5", "6", "8"}},
          {.name = "group_size",
           .type = ZT_OPTION_INTEGER,
           .default_value = "0",
           .help = "the columns that share a scale; 0 for the method's own number"},
          {.name = "scales",
           .default_value = "f32",
           .help = "the dtype of scales and biases, where the method leaves it open",
           .choices = {"f16", "bf16", "f32"}}};
}

}  // namespace zt::scaled
