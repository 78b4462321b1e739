#include "common/scaled/format.hpp"

#include "zt/sdk/hints.hpp"

namespace zt::scaled {
namespace {

using sdk::Value;

template <class Item, class Decode>
std::vector<float> read_as(const sdk::Part& part, std::uint64_t first, std::size_t count,
                           const Decode& decode) {
  std::vector<float> numbers(count);
  std::ranges::transform(read_items<Item>(part, first, count), numbers.begin(), decode);
  return numbers;
}

Code code_of(std::string_view type) {
  constexpr std::pair<std::string_view, Code> others[] = {{"i8", Code::Signed},
                                                          {"f8_e4m3fn", Code::E4m3},
                                                          {"f4_e2m1", Code::E2m1},
                                                          {"f8_e5m2", Code::E5m2}};
  for (const auto& [name, code] : others) {
    if (type == name) {
      return code;
    }
  }
  return Code::Unsigned;
}

}  // namespace

std::string_view type_of(const sdk::Part& part) {
  return part.type.empty() ? sdk::dtypes.at(part.dtype).name : std::string_view(part.type);
}

sdk::Part make_part(std::string name, std::string_view type, std::uint64_t length) {
  const std::optional<zt_dtype> dtype = sdk::parse_dtype(type);
  return {.name = std::move(name),
          .dtype = dtype.value_or(ZT_DTYPE_U8),
          .type = std::string(dtype ? "" : type),
          .length = length};
}

bool is_float_type(std::string_view type) {
  return type == "f32" || type == "f16" || type == "bf16";
}

std::vector<float> read_numbers(const sdk::Part& part, std::uint64_t first, std::size_t count) {
  if (part.dtype == ZT_DTYPE_F32) {
    return read_items<float>(part, first, count);
  }
  if (part.dtype == ZT_DTYPE_BF16) {
    return read_as<std::uint16_t>(
        part, first, count, [](std::uint32_t code) { return std::bit_cast<float>(code << 16); });
  }
  if (part.dtype == ZT_DTYPE_F16) {
    return read_as<std::uint16_t>(part, first, count,
                                  [](std::uint32_t code) { return sdk::f16.decode(code); });
  }
  if (part.type == "f8_e8m0") {
    return read_as<std::uint8_t>(part, first, count, sdk::decode_e8m0);
  }
  std::vector<float> numbers(count);
  kernels().to_floats(code_of(type_of(part)), read_items<std::uint8_t>(part, first, count).data(),
                      numbers);
  return numbers;
}

bool check_group_indices(const sdk::Part& part, std::uint64_t groups, std::uint64_t size) {
  constexpr std::uint64_t batch = 1U << 16;
  const std::uint64_t count = part.length / sizeof(std::int32_t);
  bool in_order = true;
  for (std::uint64_t at = 0; at < count;) {
    for (const std::int32_t group :
         read_items<std::int32_t>(part, at, std::min(batch, count - at))) {
      if (group < 0 || std::cmp_greater_equal(group, groups)) {
        sdk::fail(ZT_ERROR_MALFORMED, "item ", at, " of the group index is ", group,
                  ", but the groups are 0 to ", groups - 1);
      }
      in_order = in_order && std::cmp_equal(group, at / size);
      ++at;
    }
  }
  return in_order;
}

Value Blocks::attributes() const {
  return sdk::hint_map({{"bits", Value::integer(bits)},
                        {"block_rows", Value::integer(rows)},
                        {"block_columns", Value::integer(columns)},
                        {"zero_point", zero_point != 0 ? Value::integer(zero_point) : Value()}});
}

Format::Format(const sdk::Tensor& tensor)
    : code(code_of(type_of(*tensor.find("data")))),
      blocks{.bits = static_cast<std::uint32_t>(tensor.attributes["bits"].as_unsigned()),
             .rows = tensor.attributes["block_rows"].as_unsigned(),
             .columns = tensor.attributes["block_columns"].as_unsigned(),
             .zero_point = sdk::number_or(tensor.attributes["zero_point"], 0)},
      rows(tensor.shape[tensor.shape.size() - 2]),
      columns(tensor.shape.back()),
      word_bytes(sdk::dtypes.at(tensor.find("data")->dtype).width) {}

Shape scales_shape(Shape shape, const Blocks& blocks) {
  shape[shape.size() - 2] = sdk::ceil_div(shape[shape.size() - 2], blocks.rows);
  shape.back() = sdk::ceil_div(shape.back(), blocks.columns);
  return shape;
}

bool has_only(const sdk::Tensor& tensor, std::initializer_list<std::string_view> parts) {
  return tensor.parts.size() == parts.size() &&
         std::ranges::all_of(parts,
                             [&](std::string_view name) { return tensor.find(name) != nullptr; });
}

bool is_mxfp4(const sdk::Tensor& tensor) {
  return tensor.layout == scaled_layout && has_only(tensor, {"data", "scales"}) &&
         tensor.find("data")->type == "f4_e2m1" && tensor.find("scales")->type == "f8_e8m0";
}

}  // namespace zt::scaled
