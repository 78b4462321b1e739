// Setting and removing file attributes.

#include <cmath>
#include <set>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "transform/steps.hpp"

namespace zt {
namespace {

using Kind = Value::Kind;

struct ValueType {
  Kind kind = Kind::Null;  // of the innermost items; Null is any JSON
  unsigned rank = 0;       // how many arrays are around them
};

constexpr std::pair<std::string_view, Kind> other_names[] = {
    {"json", Kind::Null}, {"str", Kind::Text}, {"string", Kind::Text}, {"int", Kind::Integer}};

[[noreturn]] void mismatch(std::string_view text, std::string_view type) {
  fail(ErrorKind::InvalidInput, "'{}' does not fit the type {}", text, type);
}

Value parse_scalar(std::string_view text, Kind kind, const Limits& limits) {
  if (kind == Kind::Text) {
    return text;
  }
  if (kind == Kind::Bytes) {
    return Value::bytes(as_bytes(text));
  }
  const std::string fault = fmt::format("does not fit the type {}", to_string(kind));
  if (kind == Kind::F32) {
    return Value::real(require_number<float>(text, fault), kind);
  }
  if (is_float(kind)) {
    return Value::real(require_number<double>(text, fault), kind);
  }
  if (is_integer(kind)) {
    return text.starts_with('-') ? Value::integer(require_number<std::int64_t>(text, fault))
                                 : Value::integer(require_number<std::uint64_t>(text, fault));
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
    const auto conforming = [&](const Value& item) {
      return conform(item, {type.kind, type.rank - 1});
    };
    return Value::array(map_to_vector(items_of(value), conforming), rank == 1 ? kind : Kind::Array);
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

// A kind's name or "json", with "[]" for each array.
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

// Text and bytes stand for themselves, and arrays and maps are JSON.
Value parse_value(std::string_view text, ValueType type, const Limits& limits) {
  return conform(type.rank == 0 ? parse_scalar(text, type.kind, limits)
                                : parse_json(text, limits, JsonTags::Exact),
                 type);
}

// A bool, a number or an array if the text is one in JSON, and otherwise the text.
Value guess_value(std::string_view text, const Limits& limits) {
  Value value;
  catch_error(ErrorKind::Malformed, [&] { value = parse_json(text, limits); });
  // Digits that a float would round, and names such as "Infinity", are better kept as text.
  const bool is_real = value.is_float() && text.find_first_of(".eE") != std::string_view::npos;
  if (value.kind() == Kind::Bool || value.is_integer() || is_real || value.is_array()) {
    return value;
  }
  return text;
}

// `old` is the key's value so far, or null.
Value value_of(const Setting& setting, const Value& old, const Limits& limits) {
  const bool typed = !setting.type.empty();
  if (!typed && (setting.literal || old.is_null())) {
    return setting.literal ? Value(setting.text) : guess_value(setting.text, limits);
  }
  const auto type = typed ? parse_value_type(setting.type) : type_of(old);
  if (!type) {
    misuse(
        "setting {}: '{}' is no type; use u8 to u64, i8 to i64, f32, f64, bool, text, bytes or "
        "json, with [] for an array. A key that has a colon needs one more after it",
        setting.key, setting.type);
  }
  try {
    return parse_value(setting.text, *type, limits);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::LimitExceeded) {
      throw;
    }
    if (typed) {
      misuse("setting {}: {}", setting.key, error.cause());
    }
    fail({"set", setting.key + ":TYPE=VALUE"}, ErrorKind::InvalidInput,
         "setting {} keeps the key's type unless another is given, and {}", setting.key,
         error.cause());
  }
}

// Whether one typo tells the two apart: a letter that is missing, wrong or out of
// place. Keys that differ in a digit or a short word, as "eos" and "bos" do, are siblings.
bool is_one_typo(std::string_view a, std::string_view b) {
  const auto start = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  const std::size_t word = start == 0 ? 0 : a.find_last_of("._-", start - 1) + 1;
  const auto word_length = [&](std::string_view key) {
    return key.substr(word).substr(0, key.substr(word).find_first_of("._-")).size();
  };
  if (std::max(word_length(a), word_length(b)) < 4) {
    return false;
  }
  a.remove_prefix(start);
  b.remove_prefix(start);
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a.remove_suffix(1);
    b.remove_suffix(1);
  }
  const bool swapped = a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0];
  return (swapped || std::max(a.size(), b.size()) == 1) &&
         fmt::format("{}{}", a, b).find_first_not_of("0123456789") != std::string::npos;
}

bool is_near_miss(std::string_view key, std::string_view known) {
  const auto letters = [](std::string_view text) {
    std::string bare = to_lower(text);
    std::erase_if(bare, [](char c) { return c == '.' || c == '_' || c == '-' || c == ' '; });
    return bare;
  };
  const bool lacks_prefix =
      key.find_first_of("._") != std::string_view::npos && known.ends_with(fmt::format(".{}", key));
  return lacks_prefix || letters(key) == letters(known) ||
         is_one_typo(to_lower(key), to_lower(known));
}

// Refuses a new key without a type that is nearly one of the attributes.
void check_spelling(const Value& attributes, const Setting& setting) {
  if (!setting.type.empty() || attributes.find(setting.key) != nullptr) {
    return;
  }
  for (const auto& [known, value] : attributes.entries()) {
    if (is_near_miss(setting.key, *known.as_text())) {
      fail(ErrorKind::InvalidInput,
           "there is no key '{0}', but there is '{1}'; if a new key is meant, give its type, as in "
           "{0}:{2}=",
           setting.key, *known.as_text(), setting.literal ? "text" : "TYPE");
    }
  }
}

void check_setting(const Setting& setting, const Limits& limits) {
  if (setting.key.empty()) {
    misuse("a setting needs a key");
  }
  validate_new_key(setting.key);
  check_limit(limits, &Limits::string_bytes, setting.text.size(), "the value of " + setting.key);
  if (!setting.type.empty()) {
    value_of(setting, {}, limits);
  }
}

// A key that looks like a glob means itself, if there is such a key.
Value without_matches(const Value& attributes, std::span<const std::string> globs) {
  std::vector<Value::Entry> rest(attributes.entries().begin(), attributes.entries().end());
  for (const std::string& glob : globs) {
    const auto matches = [&, exact = attributes.find(glob) != nullptr](const Value::Entry& entry) {
      return exact ? text_of(entry.first) == glob : glob_matches(glob, text_of(entry.first));
    };
    if (std::ranges::none_of(attributes.entries(), matches)) {
      fail(ErrorKind::InvalidInput, "'{}' cannot be unset: there is no such key", glob);
    }
    std::erase_if(rest, matches);
  }
  return Value::map(std::move(rest));
}

}  // namespace

// A key that is set again keeps its place.
Step settings_step(const Limits& limits, std::span<const Setting> set,
                   std::span<const std::string> unset) {
  std::set<std::string_view> keys(unset.begin(), unset.end());
  for (const Setting& setting : set) {
    check_setting(setting, limits);
    if (!keys.insert(setting.key).second) {
      misuse("the key '{}' is set twice, or both set and unset", setting.key);
    }
  }
  return editing([set, unset, &limits](const Source& source, Catalog& catalog) {
    const Value kept = without_matches(catalog.attributes, unset);
    catalog.attributes = kept;
    for (const Setting& setting : set) {
      check_spelling(kept, setting);
      catalog.attributes = with_entry(catalog.attributes, setting.key,
                                      value_of(setting, source.attribute(setting.key), limits));
    }
    validate_attributes(source.context(), catalog.attributes);
  });
}

}  // namespace zt
