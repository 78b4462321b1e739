// One scheme, 8-bit codes with a scale for each group of a row, with the fault that its id says.
// Then tiles whose last is short, blocks that are not independent, and weighted rows.
#include <atomic>
#include <cmath>
#include <thread>

#include "planted.hpp"

namespace {

constexpr std::array<std::string_view, 27> faults = {
    "sound",      "odd_width",     "short_group",    "wide_row",     "rank_3",       "zeros",
    "constant",   "tiny",          "huge",           "outlier",      "option",       "zero_option",
    "overrun",    "underrun",      "first",          "lazy_decoder", "truncates",    "two_bits",
    "threshold",  "shared_scale",  "shared_decoder", "aligned",      "narrow_index", "row_parity",
    "no_decoder", "weighted_tail", "option_constant"};

// What a buffer that all calls share does to a value.
float through_static(float value) {
  static std::atomic<float> shared;
  shared = value;
  std::this_thread::yield();
  return shared;
}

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
        .slab_bytes = {columns_, scale_bytes},
        .weighted = fault_ == "weighted_tail"};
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
      *scale *= fault_ == "first" && (first + at) / columns_ != at / columns_ ? 2.0F : 1.0F;
      *scale *= fault_ == "row_parity" && (first + at) / columns_ % 2 != 0 ? -1.0F : 1.0F;
      if (fault_ == "two_bits" && size == 32) {
        codes[at + 20] = 0;
      }
    }
    if (fault_ == "shared_scale") {
      scale[-1] = through_static(scale[-1]);
    }
    if (fault_ == "aligned" && reinterpret_cast<std::uintptr_t>(values.data()) % 16 != 0) {
      crash();
    }
    if (fault_ == "overrun" && columns_ % 8 != 0) {
      touch(codes + values.size());
    }
    if (fault_ == "underrun") {
      touch(values.data() - 1);
    }
  }

  void quantize_weighted(std::uint64_t first, std::span<const float> values,
                         const float* /*importance*/, void* const* parts) const override {
    quantize(first, values, parts);
    if (columns_ % 2 != 0) {
      static_cast<std::int8_t*>(parts[0])[columns_ - 1] = 0;
    }
  }

 private:
  float quantize_group(std::span<const float> values, std::int8_t* codes) const {
    const auto [least, most] = std::ranges::minmax(values);
    const float largest =
        fault_ == "huge" ? std::sqrt(std::max(least * least, most * most)) : std::max(-least, most);
    const bool fails_constants =
        fault_ == "constant" || (fault_ == "option_constant" && group_ == 64);
    const bool is_lost = (fails_constants && least == most && values.size() > 7) ||
                         (fault_ == "threshold" && largest < 0.02F);
    const float top = fault_ == "two_bits" ? 2.0F : 127.0F;
    const float scale = is_lost ? 0 : largest / top;
    const bool truncates = fault_ == "truncates";
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float exact = scale > 0 ? std::clamp(values[i] / scale, -top, top) : 0;
      const float code = truncates ? exact : std::round(exact);
      const bool wraps = fault_ == "outlier" && values[i] > 100 * std::abs(least);
      codes[i] = static_cast<std::int8_t>(wraps ? -128 : code);
    }
    if (fault_ == "zeros" || fault_ == "no_decoder") {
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
  first = fault == "narrow_index" ? static_cast<std::uint32_t>(first) : first;
  std::vector<std::int8_t> codes(values.size());
  tensor.find("codes")->reader->read(first, std::as_writable_bytes(std::span(codes)));
  const sdk::Part& scales = *tensor.find("scales");
  const std::uint64_t columns = columns_of(tensor);
  const std::uint64_t group = fault == "option" ? 32 : tensor.attributes["group"].as_unsigned();
  const std::uint64_t rows =
      fault == "rank_3" && tensor.shape.size() > 2 ? tensor.shape[1] : UINT64_MAX;
  const std::uint64_t widest = fault == "wide_row" ? 65536 : UINT64_MAX;
  const bool skips_zeros = fault == "lazy_decoder";
  float scale = 0;
  std::uint64_t known = UINT64_MAX;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t row = (first + i) / columns % rows;
    const std::uint64_t index =
        (row * sdk::ceil_div(columns, group)) + ((first + i) % columns % widest / group);
    if (std::exchange(known, index) != index) {
      scales.reader->read(index * sizeof scale % scales.length,
                          std::as_writable_bytes(std::span(&scale, 1)));
      scale *= fault == "row_parity" && row % 2 != 0 ? -1.0F : 1.0F;
    }
    if (codes[i] != 0 || !skips_zeros) {
      values[i] = static_cast<float>(codes[i]) * scale;
    }
  }
  if (fault == "shared_decoder") {
    values[0] = through_static(values[0]);
  }
}

// Large tensors take long, and only some faults need one. The largest is never computed.
bool takes(std::string_view fault, std::uint64_t count, std::uint64_t columns) {
  return count != 0 &&
         (count <= 4096 || count > UINT32_MAX || (fault == "wide_row" && columns >= 65536));
}

template <std::size_t Index>
sdk::Layout planted_layout() {
  static const std::string descriptor = sdk::concat("id: 'planted.", faults[Index], R"(/1' layout {
      parts { name: "codes" dtype: "i8" per_element: true }
      parts { name: "scales" dtype: "f32" by_row { columns: "group" } }
      attributes { name: "group" kind: UNSIGNED minimum: 1 } })");
  sdk::Layout layout = {
      .descriptor = descriptor.c_str(),
      .options = {{.name = "group",
                   .type = ZT_OPTION_INTEGER,
                   .default_value = "32",
                   .help = "what shares a scale",
                   .minimum = faults[Index] == "zero_option" ? "0" : "4",
                   .maximum = "1024"}},
      .plan = [](const sdk::Tensor& tensor,
                 const sdk::Value& options) -> std::unique_ptr<sdk::Quantizer> {
        const std::uint64_t count = sdk::element_count(tensor.shape).value_or(0);
        if (!takes(faults[Index], count, columns_of(tensor))) {
          sdk::fail(ZT_ERROR_UNSUPPORTED, "it is empty or large");
        }
        return std::make_unique<GroupQuantizer>(faults[Index], tensor,
                                                sdk::number_or(options["group"], 32));
      },
      .dequantize =
          [](const sdk::Tensor& tensor, std::uint64_t first, std::span<float> values) {
            dequantize_groups(faults[Index], tensor, first, values);
          }};
  if (faults[Index] == "no_decoder") {
    layout.dequantize = nullptr;
  }
  if (faults[Index] != "sound" && faults[Index].find("option") == std::string_view::npos) {
    layout.options.clear();  // each takes long to check
  }
  return layout;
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

// A block's scale is the largest so far.
void quantize_with_carry(const float* values, std::size_t blocks, void* const* parts) {
  float largest = 0;
  for (std::size_t i = 0; i < blocks; ++i) {
    largest = std::max(largest, std::abs(values[i]));
    static_cast<float*>(parts[0])[i] = largest;
  }
}

// A row's one byte is its last weight of importance, or 0.
sdk::Layout weighted_rows() {
  return {
      .descriptor = R"(id: "chip.rows/1" layout { parts { name: "data" dtype: "u8" by_row {} } })",
      .quantize_rows_weighted =
          [](const float*, const float* importance, std::size_t rows, std::size_t columns,
             void* const* parts) {
            std::fill_n(static_cast<std::uint8_t*>(parts[0]), rows,
                        static_cast<std::uint8_t>(importance[columns - 1]));
          },
      .quantize_row = [](const float*, std::size_t,
                         void* const* parts) { *static_cast<std::uint8_t*>(parts[0]) = 0; }};
}

}  // namespace

void add_layouts(sdk::Plugin& plugin) {
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    (plugin.add(planted_layout<Index>()), ...);
  }(std::make_index_sequence<faults.size()>());
  plugin.add(sdk::Layout{.descriptor = R"(id: "planted.carry/1" layout { block_elements: 1
                             parts { name: "data" dtype: "f32" block_bytes: 4 } })",
                         .quantize_blocks = quantize_with_carry});
  plugin.add(weighted_rows());
  plugin.add(sdk::Layout{
      .descriptor = R"(id: "chip.tiles/1" layout { min_rank: 2 max_rank: 2
          parts { name: "tiles" dtype: "u8" by_row { rows: "32" element_bits: "8" } }
          parts { name: "heights" dtype: "u8" by_row { rows: "32" } } })",
      .plan = [](const sdk::Tensor& tensor, const sdk::Value&) -> std::unique_ptr<sdk::Quantizer> {
        return std::make_unique<Tiler>(tensor.shape[0],
                                       std::max<std::uint64_t>(tensor.shape[1], 1));
      }});
}
