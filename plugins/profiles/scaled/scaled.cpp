// ztconvert.scaled/1: its rules, and its values.
#include "common/scaled/rows.hpp"
#include "scaled/layouts.hpp"

namespace zt::scaled {
namespace {

// With the bits that each must have; 0 for any.
constexpr std::pair<std::string_view, std::uint32_t> code_types[] = {
    {"u8", 0}, {"u32", 0}, {"i8", 8}, {"f8_e4m3fn", 8}, {"f8_e5m2", 8}, {"f4_e2m1", 4}};

void check(const sdk::Tensor& tensor) {
  const Format format(tensor);
  const std::string_view data = type_of(*tensor.find("data"));
  if (std::ranges::none_of(code_types, [&](const auto& row) {
        return row.first == data && (row.second == 0 || row.second == format.blocks.bits);
      })) {
    sdk::fail(ZT_ERROR_MALFORMED, "the part 'data' is ", data, ", which holds no codes of ",
              format.blocks.bits, " bits");
  }
  const std::string_view scales = type_of(*tensor.find("scales"));
  if (!is_float_type(scales) && scales != "f8_e4m3fn" && scales != "f8_e8m0") {
    sdk::fail(ZT_ERROR_MALFORMED, "the part 'scales' is ", scales,
              ", but must be one of f32, f16, bf16, f8_e4m3fn, f8_e8m0");
  }
  const bool may_have_point = format.code == Code::Unsigned && tensor.find("zeros") == nullptr;
  if (format.blocks.zero_point >= (may_have_point ? 1U << format.blocks.bits : 1)) {
    sdk::fail(ZT_ERROR_MALFORMED, "the attribute 'zero_point' is ", format.blocks.zero_point,
              ", but must be an unsigned code of a tensor without the part 'zeros'");
  }
}

void check_data(const sdk::Tensor& tensor) {
  if (const sdk::Part* groups = tensor.find("groups")) {
    const Format format(tensor);
    check_group_indices(*groups, format.groups(), format.blocks.columns);
  }
}

void dequantize(const sdk::Tensor& tensor, std::uint64_t first, std::span<float> values) {
  const Code code = Format(tensor).code;
  for_each_row(tensor, first, values.size(), [&](const RowPiece& piece) {
    const auto decode = [&](std::span<const std::uint8_t> codes, std::size_t block) {
      const Scaling by{piece.block, piece.scales + block, piece.zeros + block,
                       piece.biases != nullptr ? piece.biases + block : nullptr};
      kernels().decode(code, codes.data(), by, values.first(codes.size()));
      values = values.subspan(codes.size());
    };
    const auto head = std::min<std::size_t>(piece.block - piece.skipped, piece.codes.size());
    decode(piece.codes.first(head), 0);
    decode(piece.codes.subspan(head), 1);
  });
}

}  // namespace

sdk::Layout scaled() {
  return {.id = scaled_layout,
          .options = scaled_options(),
          .check = check,
          .check_data = check_data,
          .plan = plan_scaled,
          .dequantize = dequantize};
}

}  // namespace zt::scaled
