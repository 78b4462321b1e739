// Setting and removing file attributes.

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/value_storage.hpp"
#include "source/validate.hpp"
#include "transform/steps.hpp"

namespace zt {
namespace {

Value parse_typed(const Setting& setting, const Limits& limits) {
  const auto type = parse_value_type(setting.type);
  if (!type) {
    misuse(
        "setting {}: '{}' is no type; use u8 to u64, i8 to i64, f32, f64, bool, text, bytes or "
        "json, "
        "with [] for an array. A key that has a colon needs one more after it",
        setting.key, setting.type);
  }
  try {
    return parse_value(setting.text, *type, limits);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::LimitExceeded) {
      throw;
    }
    misuse("setting {}: {}", setting.key, error.cause());
  }
}

Value parse_like(const Value& old, const Setting& setting, const Limits& limits) {
  try {
    return parse_value(setting.text, type_of(old), limits);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::LimitExceeded) {
      throw;
    }
    fail({"set", setting.key + ":TYPE=VALUE"}, ErrorKind::InvalidInput,
         "setting {} keeps the key's type unless another is given, and {}", setting.key,
         error.cause());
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
  check_limit(limits, Limit::StringBytes, setting.text.size(), "the value of " + setting.key);
  if (!setting.type.empty()) {
    parse_typed(setting, limits);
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
