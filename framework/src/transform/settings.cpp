#include "transform/settings.hpp"

#include "base/fail.hpp"
#include "base/limits.hpp"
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
  return old.is_null() ? guess_value(setting.text, limits) : parse_like(old, setting, limits);
}

}  // namespace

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
