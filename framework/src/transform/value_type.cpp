#include <charconv>
#include <cmath>

#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/value_storage.hpp"
#include "transform/steps.hpp"

namespace zt {
namespace {

using Kind = Value::Kind;

// Besides the kinds' own names.
constexpr std::pair<std::string_view, Kind> other_names[] = {
    {"json", Kind::Null}, {"str", Kind::Text}, {"string", Kind::Text}, {"int", Kind::Integer}};

[[noreturn]] void mismatch(std::string_view text, std::string_view type) {
  fail(ErrorKind::InvalidInput, "'{}' does not fit the type {}", text, type);
}

template <class Number>
Number require_number(std::string_view text, Kind kind) {
  const auto number = parse_number<Number>(text.substr(text.starts_with('+') ? 1 : 0));
  if (!number) {
    mismatch(text, to_string(kind));
  }
  return *number;
}

Value parse_scalar(std::string_view text, Kind kind, const Limits& limits) {
  if (kind == Kind::Text) {
    return text;
  }
  if (kind == Kind::Bytes) {
    return Value::bytes(as_bytes(text));
  }
  if (kind == Kind::F32) {
    return Value::real(require_number<float>(text, kind), kind);
  }
  if (is_float(kind)) {
    return Value::real(require_number<double>(text, kind), kind);
  }
  if (is_integer(kind)) {
    return text.starts_with('-') ? Value::integer(require_number<std::int64_t>(text, kind))
                                 : Value::integer(require_number<std::uint64_t>(text, kind));
  }
  if (kind != Kind::Bool) {
    return parse_json(text, limits, JsonTags::Exact);
  }
  const std::string word = to_lower(text);
  const bool truth = word == "true" || word == "1";
  if (!truth && word != "false" && word != "0") {
    mismatch(text, "bool");
  }
  return Value::boolean(truth);
}

// Rounding is fine, but not to infinity or to zero.
bool fits_f32(double number) {
  const auto rounded = static_cast<float>(number);
  return std::isfinite(rounded) == std::isfinite(number) && (rounded == 0) == (number == 0);
}

// Gives a value that has no widths those of the type.
Value conform(const Value& value, ValueType type) {
  const auto [kind, rank] = type;
  if (rank > 0) {
    if (!value.is_array()) {
      mismatch(to_json(value), "array");
    }
    std::vector<Value> items = items_of(value);
    for (Value& item : items) {
      item = conform(item, {kind, rank - 1});
    }
    return Value::array(std::move(items), rank == 1 ? kind : Kind::Array);
  }
  if (kind == Kind::Null || kind == value.kind()) {
    return value;
  }
  if (is_integer(kind) && value.is_integer()) {
    return Value::from_bits(kind, value.bits(), value.negative());
  }
  const auto number = value.as_double();
  if (is_float(kind) && number && (kind != Kind::F32 || fits_f32(*number))) {
    return Value::real(*number, kind);
  }
  mismatch(to_json(value), to_string(kind));
}

}  // namespace

std::optional<ValueType> parse_value_type(std::string_view name) {
  unsigned rank = 0;
  for (; name.ends_with("[]"); ++rank) {
    name.remove_suffix(2);
  }
  for (const auto& [other, kind] : other_names) {
    if (name == other) {
      return ValueType{kind, rank};
    }
  }
  const auto kind = parse_kind(name);
  if (!kind || kind == Kind::Null) {
    return std::nullopt;
  }
  return ValueType{*kind, rank};
}

ValueType type_of(const Value& value) {
  if (!value.is_array()) {
    return {value.kind(), 0};
  }
  if (value.size() == 0 || !value.item(0).is_array()) {
    return {value.item_kind(), 1};
  }
  const ValueType first = type_of(value.item(0));
  for (std::size_t i = 1; i < value.size(); ++i) {
    const ValueType other = type_of(value.item(i));
    if (other.kind != first.kind || other.rank != first.rank) {
      return {Kind::Null, 1};
    }
  }
  return {first.kind, first.rank + 1};
}

Value parse_value(std::string_view text, ValueType type, const Limits& limits) {
  return conform(type.rank == 0 ? parse_scalar(text, type.kind, limits)
                                : parse_json(text, limits, JsonTags::Exact),
                 type);
}

Value guess_value(std::string_view text, const Limits& limits) {
  try {
    Value value = parse_json(text, limits);
    // Digits that a float would round, and names such as "Infinity", are better kept as text.
    const bool is_real = value.is_float() && text.find_first_of(".eE") != std::string_view::npos;
    if (value.kind() == Kind::Bool || value.is_integer() || is_real || value.is_array()) {
      return value;
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::LimitExceeded) {
      throw;
    }
  }
  return text;
}

}  // namespace zt
