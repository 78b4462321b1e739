// One scheme, 8-bit codes with a scale for each group of a row, with the fault that its id says.
// And tiles whose last is short.
#include <cmath>

#include "planted.hpp"

namespace {

constexpr std::array<std::string_view, 16> faults = {
    "sound",    "odd_width", "short_group", "wide_row",    "rank_3", "zeros",
    "constant", "tiny",      "huge",        "outlier",     "option", "zero_option",
    "overrun",  "underrun",  "first",       "lazy_decoder"};

std::uint64_t columns_of(const sdk::Tensor& tensor) {
  return tensor.shape.empty() ? 1 : tensor.shape.back();
}

class GroupQuantizer : public sdk::Quantizer {
 public:
  GroupQuantizer(std::string_view fault, const sdk::Tensor& tensor, std::uint64_t group)
      : fault_(fault),
        columns_(columns_of(tensor)),
        rows_(sdk::element_count(tensor.shape).value_or(0) / columns_),
        group_(group) {
    if (group == 0) {
      crash();
    }
  }

  Plan plan() const override {
    const std::uint64_t scale_bytes = sdk::ceil_div(columns_, group_) * sizeof(float);
    return {
        .tensor =
            {.attributes = sdk::Value::map({{"group", sdk::Value::integer(group_)}}),
             .parts = {{.name = "codes", .dtype = ZT_DTYPE_I8, .length = rows_ * columns_},
                       {.name = "scales", .dtype = ZT_DTYPE_F32, .length = rows_ * scale_bytes}}},
        .slab = columns_,
        .slab_bytes = {columns_, scale_bytes}};
  }

  void quantize(std::uint64_t first, std::span<const float> values,
                void* const* parts) const override {
    auto* codes = static_cast<std::int8_t*>(parts[0]);
    auto* scale = static_cast<float*>(parts[1]);
    for (std::size_t at = 0, size = 0; at < values.size(); at += size, ++scale) {
      size = std::min(group_, columns_ - (at % columns_));
      if (size == group_ || fault_ != "short_group") {
        *scale = quantize_group(values.subspan(at, size), codes + at);
      }
      if (fault_ == "odd_width" && size % 2 != 0) {
        codes[at + size - 1] = 0;
      }
      *scale *= fault_ == "first" && (first + at) / columns_ != at / columns_ ? 2 : 1;
    }
    if (fault_ == "overrun" && columns_ % 8 != 0) {
      touch(codes + values.size());
    }
    if (fault_ == "underrun") {
      touch(values.data() - 1);
    }
  }

 private:
  float quantize_group(std::span<const float> values, std::int8_t* codes) const {
    const auto [least, most] = std::ranges::minmax(values);
    const float largest =
        fault_ == "huge" ? std::sqrt(std::max(least * least, most * most)) : std::max(-least, most);
    const float scale =
        fault_ == "constant" && least == most && values.size() > 7 ? 0 : largest / 127;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float code = scale > 0 ? std::clamp(std::round(values[i] / scale), -127.0F, 127.0F) : 0;
      const bool wraps = fault_ == "outlier" && values[i] > 100 * std::abs(least);
      codes[i] = static_cast<std::int8_t>(wraps ? -128 : code);
    }
    if (fault_ == "zeros") {
      return scale * (largest / largest);  // NOLINT(misc-redundant-expression)
    }
    return fault_ == "tiny" && scale > 0 ? scale * (1 / scale) * scale : scale;
  }

  std::string_view fault_;
  std::uint64_t columns_;
  std::uint64_t rows_;
  std::uint64_t group_;
};

void dequantize_groups(std::string_view fault, const sdk::Tensor& tensor, std::uint64_t first,
                       std::span<float> values) {
  std::vector<std::int8_t> codes(values.size());
  std::vector<float> scales(tensor.find("scales")->length / sizeof(float));
  tensor.find("codes")->reader->read(first, std::as_writable_bytes(std::span(codes)));
  tensor.find("scales")->reader->read(0, std::as_writable_bytes(std::span(scales)));
  const std::uint64_t columns = columns_of(tensor);
  const std::uint64_t group = fault == "option" ? 32 : tensor.attributes["group"].as_unsigned();
  const std::uint64_t rows =
      fault == "rank_3" && tensor.shape.size() > 2 ? tensor.shape[1] : UINT64_MAX;
  const std::uint64_t widest = fault == "wide_row" ? 65536 : UINT64_MAX;
  const bool skips_zeros = fault == "lazy_decoder";
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t row = (first + i) / columns % rows;
    const std::uint64_t index =
        (row * sdk::ceil_div(columns, group)) + ((first + i) % columns % widest / group);
    if (codes[i] != 0 || !skips_zeros) {
      values[i] = static_cast<float>(codes[i]) * scales[index % scales.size()];
    }
  }
}

template <std::size_t Index>
sdk::Layout planted_layout() {
  static const std::string descriptor = sdk::concat("id: 'planted.", faults[Index], R"(/1' layout {
      parts { name: "codes" dtype: "i8" per_element: true }
      parts { name: "scales" dtype: "f32" by_row { columns: "group" } }
      attributes { name: "group" kind: UNSIGNED minimum: 1 } })");
  return {.descriptor = descriptor.c_str(),
          .options = {{.name = "group",
                       .type = ZT_OPTION_INTEGER,
                       .default_value = "32",
                       .help = "what shares a scale",
                       .minimum = faults[Index] == "zero_option" ? "0" : "4",
                       .maximum = "1024"}},
          .plan = [](const sdk::Tensor& tensor,
                     const sdk::Value& options) -> std::unique_ptr<sdk::Quantizer> {
            // Large tensors take long, and only one fault needs one.
            const std::uint64_t count = sdk::element_count(tensor.shape).value_or(0);
            if (count == 0 ||
                (count > 4096 && (faults[Index] != "wide_row" || columns_of(tensor) < 65536))) {
              sdk::fail(ZT_ERROR_UNSUPPORTED, "it is empty or large");
            }
            return std::make_unique<GroupQuantizer>(faults[Index], tensor,
                                                    options["group"].as_unsigned());
          },
          .dequantize =
              [](const sdk::Tensor& tensor, std::uint64_t first, std::span<float> values) {
                dequantize_groups(faults[Index], tensor, first, values);
              }};
}

// Whole numbers in bands of 32 rows, each column by column, and each band's count of rows.
class Tiler : public sdk::Quantizer {
 public:
  Tiler(std::uint64_t rows, std::uint64_t columns) : rows_(rows), columns_(columns) {}

  Plan plan() const override {
    return {.tensor = {.parts = {{.name = "tiles", .length = rows_ * columns_},
                                 {.name = "heights", .length = sdk::ceil_div(rows_, 32)}}},
            .slab = 32 * columns_,
            .slab_bytes = {32 * columns_, 1}};
  }
  void quantize(std::uint64_t /*first*/, std::span<const float> values,
                void* const* parts) const override {
    for (std::size_t at = 0; at < values.size(); at += 32 * columns_) {
      const std::size_t height = std::min<std::size_t>(32, (values.size() - at) / columns_);
      static_cast<std::uint8_t*>(parts[1])[at / 32 / columns_] = static_cast<std::uint8_t>(height);
      for (std::size_t i = 0; i < height * columns_; ++i) {
        static_cast<std::uint8_t*>(parts[0])[at + (i % columns_ * height) + (i / columns_)] =
            static_cast<std::uint8_t>(std::clamp(values[at + i], 0.0F, 255.0F));
      }
    }
  }

 private:
  std::uint64_t rows_;
  std::uint64_t columns_;
};

}  // namespace

void add_layouts(sdk::Plugin& plugin) {
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    (plugin.add(planted_layout<Index>()), ...);
  }(std::make_index_sequence<faults.size()>());
  plugin.add(sdk::Layout{
      .descriptor = R"(id: "chip.tiles/1" layout { min_rank: 2 max_rank: 2
          parts { name: "tiles" dtype: "u8" by_row { rows: "32" element_bits: "8" } }
          parts { name: "heights" dtype: "u8" by_row { rows: "32" } } })",
      .plan = [](const sdk::Tensor& tensor, const sdk::Value&) -> std::unique_ptr<sdk::Quantizer> {
        return std::make_unique<Tiler>(tensor.shape[0],
                                       std::max<std::uint64_t>(tensor.shape[1], 1));
      }});
}
