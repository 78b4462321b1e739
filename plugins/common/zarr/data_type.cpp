#include "common/zarr/data_type.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "zt/sdk/minifloat.hpp"

namespace zt::zarr {
namespace {

using sdk::Value;

std::uint64_t binary64(double number) { return std::bit_cast<std::uint64_t>(number); }
std::uint64_t binary32(double number) {
  return std::bit_cast<std::uint32_t>(static_cast<float>(number));
}
template <const sdk::Minifloat& Format>
std::uint64_t narrow(double number) {
  return Format.encode(static_cast<float>(number));
}
// It has powers of two and NaN only. Writers give it the usual fill value 0 and mean the code 0.
std::uint64_t e8m0(double number) {
  const std::uint64_t exponent = (binary32(number) + (1U << 22)) >> 23;
  return number == 0 ? 0 : std::min<std::uint64_t>(exponent, 0xff);
}

constexpr DataType float8(std::string_view name, std::string_view type,
                          std::uint64_t (*nearest)(double)) {
  return {name, ZT_DTYPE_U8, type, Family::Float, nearest, true};
}

constexpr auto data_types = std::to_array<DataType>({
    {"uint8", ZT_DTYPE_U8},
    {"uint16", ZT_DTYPE_U16},
    {"uint32", ZT_DTYPE_U32},
    {"uint64", ZT_DTYPE_U64},
    {"int8", ZT_DTYPE_I8, "", Family::Signed},
    {"int16", ZT_DTYPE_I16, "", Family::Signed},
    {"int32", ZT_DTYPE_I32, "", Family::Signed},
    {"int64", ZT_DTYPE_I64, "", Family::Signed},
    {"bool", ZT_DTYPE_U8, "bool", Family::Bool},
    {"float16", ZT_DTYPE_F16, "", Family::Float, narrow<sdk::f16>},
    {"float32", ZT_DTYPE_F32, "", Family::Float, binary32},
    {"float64", ZT_DTYPE_F64, "", Family::Float, binary64},
    {"complex64", ZT_DTYPE_F32, "complex64", Family::Complex, binary32},
    {"complex128", ZT_DTYPE_F64, "complex128", Family::Complex, binary64},
    {"bfloat16", ZT_DTYPE_BF16, "", Family::Float, narrow<sdk::bf16>, true},
    float8("float8_e4m3fn", "f8_e4m3fn", narrow<sdk::f8_e4m3fn>),
    float8("float8_e4m3fnuz", "f8_e4m3fnuz", narrow<sdk::f8_e4m3fnuz>),
    float8("float8_e5m2", "f8_e5m2", narrow<sdk::f8_e5m2>),
    float8("float8_e5m2fnuz", "f8_e5m2fnuz", narrow<sdk::f8_e5m2fnuz>),
    float8("float8_e8m0fnu", "f8_e8m0", e8m0),
});

[[noreturn]] void refuse(const DataType& type, const Value& json) {
  sdk::fail(ZT_ERROR_MALFORMED, "the fill value ", json.to_json(ZT_JSON_TAGGED), " is no ",
            type.name);
}

std::uint64_t parse_float(const DataType& type, const Value& json) {
  if (json.is_integer() || json.is_float()) {
    return type.nearest(json.as_double());
  }
  const std::string_view text = json.is_text() ? json.as_text() : "";
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (text == "NaN") {
    return type.nearest(std::numeric_limits<double>::quiet_NaN());
  }
  if (text == "Infinity" || text == "+Infinity" || text == "-Infinity") {
    return type.nearest(text[0] == '-' ? -infinity : infinity);
  }
  std::uint64_t bits = 0;
  const char* const end = text.data() + text.size();
  if (!text.starts_with("0x") || text.size() != 2 + (2 * type.word_width()) ||
      std::from_chars(text.data() + 2, end, bits, 16).ptr != end) {
    refuse(type, json);
  }
  return bits;
}

std::uint64_t parse_integer(const DataType& type, const Value& json) {
  Value whole = json;
  if (json.is_float() && std::fabs(json.as_double()) <= 0x1p53 &&
      json.as_double() == std::trunc(json.as_double())) {
    whole = Value::integer(static_cast<std::int64_t>(json.as_double()));
  }
  const zt_value_view number = whole.view();
  const bool is_signed = type.family == Family::Signed;
  const std::size_t bits =
      type.family == Family::Bool ? 1 : (8 * type.width()) - (is_signed ? 1 : 0);
  const std::uint64_t magnitude = number.negative ? ~number.bits : number.bits;
  if ((!whole.is_integer() && number.kind != ZT_KIND_BOOL) || (number.negative && !is_signed) ||
      std::cmp_greater(std::bit_width(magnitude), bits)) {
    refuse(type, json);
  }
  return number.bits;
}

std::string little_endian(std::uint64_t bits, std::size_t width) {
  std::string bytes(width, '\0');
  for (char& byte : bytes) {
    byte = static_cast<char>(bits);
    bits >>= 8;
  }
  return bytes;
}

template <class Predicate>
const DataType* find_where(Predicate matches) {
  const auto found = std::ranges::find_if(data_types, matches);
  return found != data_types.end() ? &*found : nullptr;
}

}  // namespace

const DataType* find_data_type(std::string_view name) {
  return find_where([&](const DataType& type) { return type.name == name; });
}

const DataType* find_data_type(zt_dtype dtype, std::string_view logical_type) {
  return find_where([&](const DataType& type) {
    return type.dtype == dtype && type.logical_type == logical_type;
  });
}

const DataType& unsigned_type(std::size_t width) { return data_types.at(std::countr_zero(width)); }

std::string parse_fill_value(const DataType& type, const Value& json) {
  const std::size_t width = type.word_width();
  if (type.family == Family::Float) {
    return little_endian(parse_float(type, json), width);
  }
  if (type.family != Family::Complex) {
    return little_endian(parse_integer(type, json), width);
  }
  if (!json.is_array() || json.size() != 2) {
    refuse(type, json);
  }
  return little_endian(parse_float(type, json.item(0)), width) +
         little_endian(parse_float(type, json.item(1)), width);
}

Value zero_fill_value(const DataType& type) {
  switch (type.family) {
    case Family::Bool:
      return Value::boolean(false);
    case Family::Float:
      return type.nearest != e8m0 ? Value::real(0) : Value::text("0x00");
    case Family::Complex:
      return Value::array({Value::real(0), Value::real(0)});
    default:
      return Value::integer(0);
  }
}

}  // namespace zt::zarr
