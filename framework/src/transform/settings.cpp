#include "transform/settings.hpp"

#include <algorithm>
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/value_storage.hpp"
#include "transform/value_type.hpp"

namespace zt {
namespace {

Value parse_typed(const Setting& setting, const Limits& limits) {
  const auto type = parse_value_type(setting.type);
  if (!type) {
    misuse(
        "--set {}: '{}' is no type; use u8 to u64, i8 to i64, f32, f64, bool, text, bytes or json, "
        "with [] for an array. A key that has a colon needs one more after it",
        setting.key, setting.type);
  }
  try {
    return parse_value(setting.text, *type, limits);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::LimitExceeded) {
      throw;
    }
    misuse("--set {}: {}", setting.key, error.cause());
  }
}

Value parse_like(const Value& old, const Setting& setting, const Limits& limits) {
  try {
    return parse_value(setting.text, type_of(old), limits);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::LimitExceeded) {
      throw;
    }
    fail(ErrorKind::InvalidInput,
         "--set {0} keeps the key's type, and {1}; --set {0}:TYPE=VALUE changes the type",
         setting.key, error.cause());
  }
}

Value value_of(const Setting& setting, const Value& old, const Limits& limits) {
  if (!setting.type.empty()) {
    return parse_typed(setting, limits);
  }
  if (setting.literal) {
    return setting.text;
  }
  return old.is_null() ? guess_value(setting.text, limits) : parse_like(old, setting, limits);
}

// Whether one slip of the keyboard tells the two apart: a letter that is missing, wrong or out of
// place. Keys that differ in a digit or a short word, as "eos" and "bos" do, are siblings.
bool is_one_slip(std::string_view a, std::string_view b) {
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
         is_one_slip(to_lower(key), to_lower(known));
}

}  // namespace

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
    misuse("--set needs a key");
  }
  if (setting.key == "ztconvert.origin" || setting.key == "ztconvert.attachments") {
    misuse("--set {}: that key is ztconvert's own", setting.key);
  }
  check_limit(limits, Limit::StringBytes, setting.text.size(), "the value of " + setting.key);
  if (!setting.type.empty()) {
    parse_typed(setting, limits);
  }
}

Value set_attribute(const Value& attributes, const Setting& setting, const Limits& limits) {
  return with_entry(attributes, setting.key, value_of(setting, attributes[setting.key], limits));
}

Value unset_attributes(const Value& attributes, std::span<const std::string> keys) {
  Value rest = attributes;
  for (const std::string& key : keys) {
    if (attributes.find(key) == nullptr) {
      fail(ErrorKind::InvalidInput, "--unset {}: there is no such key; 'ztconvert info' lists them",
           key);
    }
    rest = without_entry(rest, key);
  }
  return rest;
}

}  // namespace zt
