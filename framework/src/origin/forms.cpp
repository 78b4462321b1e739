#include <cmath>
#include <cstring>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "origin/record.hpp"

namespace zt {
namespace {

using Kind = Value::Kind;

bool has_width(Kind kind) {
  return packed_width(kind) != 0 && kind != Kind::Bool && kind != Kind::Integer &&
         kind != Kind::Float;
}

// Every format that holds NaN gives back the plain quiet one.
bool is_odd_nan(const Value& value) {
  const std::uint64_t plain = value.kind() == Kind::F32 ? 0x7fc00000 : 0x7ff8000000000000;
  return value.is_float() && std::isnan(*value.as_double()) && value.bits() != plain;
}

Value raw_form(std::string_view bytes, std::string_view kind) {
  return Value::map({{"raw", Value::bytes(as_bytes(bytes))}, {"as", kind}});
}

Value scalar_form(const Value& value) {
  const std::string_view kind = to_string(value.kind());
  if (is_odd_nan(value)) {
    const std::uint64_t bits = value.bits();
    return raw_form({reinterpret_cast<const char*>(&bits), packed_width(value.kind())}, kind);
  }
  const bool odd_text = value.is_text() && !is_utf8(*value.as_text());
  return has_width(value.kind()) || odd_text ? Value(kind) : Value();
}

Value packed_form(const Value& value, const PackedArray& array) {
  const std::string kind = "[" + std::string(to_string(array.kind));
  for (std::size_t i = 0; i < array.count; ++i) {
    if (is_float(array.kind) && is_odd_nan(value.item(i))) {
      return raw_form(array.items, kind);
    }
    if (array.kind == Kind::Text && !is_utf8(array.string(i))) {
      return kind;
    }
  }
  return has_width(array.kind) || array.count == 0 ? Value(kind) : Value();
}

Value mixed_form(const Value& value, bool map_order) {
  auto forms = map_to_vector(items_of(value), [&](auto& item) { return form_of(item, map_order); });
  if (std::ranges::adjacent_find(forms, std::not_equal_to<>()) != forms.end()) {
    return Value::map({{"items", Value::array(std::move(forms))}});
  }
  return forms.empty() || forms[0].is_null() ? Value() : Value::map({{"each", forms[0]}});
}

Value map_form(const Value& value, bool map_order) {
  std::vector<Value> entries;
  bool needed = map_order && value.size() > 1;
  for (const auto& [key, item] : value.entries()) {
    const Value form = form_of(item, map_order);
    needed = needed || !form.is_null();
    entries.push_back(Value::array({key, form}));
  }
  return needed ? Value::map({{"entries", Value::array(std::move(entries))}}) : Value();
}

// Nothing unless the kind holds the value exactly.
std::optional<Value> scalar_as(const Value& value, Kind kind) {
  if (kind == Kind::Text && value.as_text()) {
    return value.is_text() ? value : Value(*value.as_text());
  }
  if (is_float(kind) && value.as_double()) {
    // An integer too, since some JSON libraries rewrite 1.0 as 1.
    const Value result = Value::real(*value.as_double(), kind);
    return result.equivalent(Value::real(*value.as_double())) ? std::optional(result)
                                                              : std::nullopt;
  }
  if (is_integer(kind) && value.is_integer()) {
    return or_nothing(
        [&] { return std::optional(Value::from_bits(kind, value.bits(), value.negative())); });
  }
  return value.kind() == kind ? std::optional(value) : std::nullopt;
}

// The same for a whole packed array of integers of no width, such as a tokenizer's types.
std::optional<Value> narrowed(const PackedArray& wide, Kind kind) {
  const std::size_t width = packed_width(kind);
  PackedArray narrow{.kind = kind, .count = wide.count};
  narrow.items.resize((wide.count * width) + sizeof(std::int64_t));
  std::int64_t least = 0;
  std::int64_t most = 0;
  for (std::size_t i = 0; i < wide.count; ++i) {
    std::int64_t item = 0;
    std::memcpy(&item, wide.items.data() + (i * sizeof item), sizeof item);
    std::memcpy(narrow.items.data() + (i * width), &item,
                sizeof item);  // the next overwrites the rest
    least = std::min(least, item);
    most = std::max(most, item);
  }
  narrow.items.resize(wide.count * width);
  const bool fits = scalar_as(Value::integer(least), kind) && scalar_as(Value::integer(most), kind);
  return fits ? std::optional(ValueStorage::pack(std::move(narrow))) : std::nullopt;
}

Value with_kind(const Value& value, std::string_view name) {
  const bool array = name.starts_with('[');
  const auto kind = parse_kind(name.substr(array ? 1 : 0));
  if (!kind || array != value.is_array()) {
    return value;
  }
  if (!array) {
    return scalar_as(value, *kind).value_or(value);
  }
  if (value.item_kind() == Kind::Integer && *kind >= Kind::I8 && *kind <= Kind::U64) {
    return narrowed(*ValueStorage::packed(value), *kind).value_or(value);
  }
  ArrayBuilder items;
  for (std::size_t i = 0; i < value.size(); ++i) {
    auto item = scalar_as(value.item(i), *kind);
    if (!item) {
      return value;
    }
    items.add(*std::move(item));
  }
  return std::move(items).finish(*kind);
}

Value with_raw(const Value& value, std::string_view raw, std::string_view name) {
  const bool array = name.starts_with('[');
  const Kind kind = parse_kind(name.substr(array ? 1 : 0)).value_or(Kind::Null);
  if (!is_float(kind) || raw.empty() ||
      raw.size() != (array ? value.size() : 1) * packed_width(kind)) {
    return value;
  }
  const Value items = ValueStorage::pack(
      {.kind = kind, .count = raw.size() / packed_width(kind), .items = std::string(raw)});
  const Value exact = array ? items : items.item(0);
  return exact.equivalent(value) ? exact : with_kind(value, name);
}

// What it costs to walk.
std::uint64_t weight_of(const Value& value) {
  if (const PackedArray* array = ValueStorage::packed(value)) {
    return 1 + array->count + array->items.size();
  }
  std::uint64_t weight = 1 + value.as_text().value_or("").size();
  for (std::size_t i = 0; i < value.size(); ++i) {
    weight += weight_of(value.item(i)) + (value.is_map() ? weight_of(value.entries()[i].first) : 0);
  }
  return weight;
}

// A true form is never much larger than its value. A huge one for each of many items would take
// quadratic time.
bool fits_each(const Value& form, const Value& array) {
  constexpr std::uint64_t slack = 64;
  return array.size() < 2 || weight_of(form) <= slack * (weight_of(array) / array.size());
}

Value with_item_forms(const Value& value, const Value& form) {
  const Value& forms = form["items"];
  if (forms.is_null() ? !fits_each(form["each"], value) : forms.size() != value.size()) {
    return value;
  }
  ArrayBuilder items;
  for (std::size_t i = 0; i < value.size(); ++i) {
    items.add(with_form(value.item(i), forms.is_null() ? form["each"] : forms.item(i)));
  }
  return std::move(items).finish(value.item_kind());
}

// The keys that the form names come first, in its order.
Value with_entry_forms(const Value& value, const Value& forms) {
  std::unordered_map<std::string, std::size_t> unplaced;
  const auto old = value.entries();
  for (std::size_t i = 0; i < old.size(); ++i) {
    unplaced.emplace(to_json(old[i].first), i);
  }
  std::vector<Value::Entry> entries;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    const Value pair = forms.item(i);
    if (const auto found = unplaced.extract(pair.size() == 2 ? to_json(pair.item(0)) : "")) {
      const auto& [key, item] = old[found.mapped()];
      entries.emplace_back(key, with_form(item, pair.item(1)));
    }
  }
  for (const Value::Entry& entry : old) {
    if (!unplaced.empty() && unplaced.contains(to_json(entry.first))) {
      entries.push_back(entry);
    }
  }
  return Value::map(std::move(entries));
}

}  // namespace

Value form_of(const Value& value, bool map_order) {
  if (const PackedArray* array = ValueStorage::packed(value)) {
    return packed_form(value, *array);
  }
  if (value.is_array()) {
    return mixed_form(value, map_order);
  }
  return value.is_map() ? map_form(value, map_order) : scalar_form(value);
}

Value with_form(const Value& value, const Value& form) {
  if (const auto name = form.as_text()) {
    return with_kind(value, *name);
  }
  if (form["raw"].as_text() && form["as"].is_text()) {
    return with_raw(value, *form["raw"].as_text(), *form["as"].as_text());
  }
  if (value.is_array() && (form["items"].is_array() || !form["each"].is_null())) {
    return with_item_forms(value, form);
  }
  return value.is_map() && form["entries"].is_array() ? with_entry_forms(value, form["entries"])
                                                      : value;
}

}  // namespace zt
