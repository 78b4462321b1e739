// Building and reading loose values, such as a format's entry in the origin record. That travels in
// files, so a value of the wrong kind counts as none.
#pragma once

#include "zt/sdk/value.hpp"

namespace zt::sdk {

// A map of the entries that are not null; null if none is left.
inline Value hint_map(Value::Entries entries) {
  std::erase_if(entries, [](const auto& entry) { return entry.second.is_null(); });
  return entries.empty() ? Value() : Value::map(entries);
}

inline Value hint_flag(bool set) { return set ? Value::boolean(true) : Value(); }
inline bool is_set(const Value& hint) { return hint.kind() == ZT_KIND_BOOL && hint.as_bool(); }

inline std::uint64_t number_or(const Value& hint, std::uint64_t fallback) {
  return hint.is_integer() && !hint.view().negative ? hint.as_unsigned() : fallback;
}

inline std::string text_or(const Value& hint, std::string_view fallback) {
  return std::string(hint.is_text() || hint.kind() == ZT_KIND_BYTES ? hint.as_text() : fallback);
}

inline Value hint_names(const std::vector<std::string>& names) {
  std::vector<Value> items;
  items.reserve(names.size());
  for (const std::string& name : names) {
    items.push_back(Value::text(name));
  }
  return Value::array(items);
}

inline std::vector<std::string> names_in(const Value& hint) {
  std::vector<std::string> names(hint.is_array() ? hint.size() : 0);
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = text_or(hint.item(i), "");
  }
  return names;
}

// The entries of a map with text keys, in order; none for any other value.
inline Value::Entries entries_of(const Value& map) {
  Value::Entries entries(map.is_map() ? map.size() : 0);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i] = {std::string(map.key(i).as_text("a key")), map.item(i)};
  }
  return entries;
}

}  // namespace zt::sdk
