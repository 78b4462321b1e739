// Values as a user spells them.
#pragma once

#include "zt/limits.hpp"
#include "zt/value.hpp"

namespace zt {

struct ValueType {
  Value::Kind kind = Value::Kind::Null;  // of the innermost items; Null is any JSON
  unsigned rank = 0;                     // how many arrays are around them
};

// A kind's name or "json", with "[]" for each array.
std::optional<ValueType> parse_value_type(std::string_view name);
ValueType type_of(const Value& value);

// Text and bytes stand for themselves, and arrays and maps are JSON. An error unless the text is of
// the type and within its range.
Value parse_value(std::string_view text, ValueType type, const Limits& limits);
// A bool, a number or an array if the text is one in JSON, and otherwise the text.
Value guess_value(std::string_view text, const Limits& limits);

}  // namespace zt
