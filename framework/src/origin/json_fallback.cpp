#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "origin/fitting.hpp"

namespace zt {
namespace {

using Kind = Value::Kind;

// What ZT_HOLDS_NUMBERS covers.
bool is_numbers_or_text(const Value& value) {
  if (!value.is_array()) {
    const bool fits = !value.is_integer() || value.as_signed() || value.as_unsigned();
    return fits && !value.is_null() && !value.is_map() && value.kind() != Kind::Bytes;
  }
  if (value.item_kind() != Kind::Null) {
    return value.item_kind() != Kind::Bytes;
  }
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (const Value item = value.item(i); !item.is_array() || !is_numbers_or_text(item)) {
      return false;
    }
  }
  return true;
}

bool is_loose_text(const Value& value) {
  return value.is_text() || (value.as_text() && !is_utf8(*value.as_text()));
}

}  // namespace

bool can_hold(zt_holds holds, const Value& value) {
  if ((holds & ZT_HOLDS_ANY_VALUE) != 0) {
    return true;
  }
  if (value.is_text()) {
    return (holds & ZT_HOLDS_EXACT_TYPES) != 0 || is_utf8(*value.as_text());
  }
  return (holds & ZT_HOLDS_NUMBERS) != 0 && is_numbers_or_text(value);
}

Value with_loose_text(const Value& value) {
  if (!value.is_array()) {
    return is_loose_text(value) ? with_form(value, "text") : value;
  }
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (!is_loose_text(value.item(i))) {
      return value;
    }
  }
  return value.size() > 0 ? with_form(value, "[text") : value;
}

std::string to_json_fallback(const Value& value) { return write_json(value, {}, JsonTags::Exact); }

std::size_t depth_of(const Value& value) {
  std::size_t deepest = 0;
  for (std::size_t i = 0; value.item_kind() == Kind::Null && i < value.size(); ++i) {
    deepest = std::max(deepest, depth_of(value.item(i)));
  }
  return deepest + 1;
}

}  // namespace zt
