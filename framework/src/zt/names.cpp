#include "zt/names.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"

namespace zt {
namespace {

constexpr std::size_t max_name_length = 1024;
constexpr std::size_t max_shard_name_length = 64;
constexpr std::size_t shown_length = 80;

constexpr std::string_view hex_digits = "0123456789abcdef";
constexpr std::string_view algorithm_letters = "0123456789abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view shard_letters =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-";

bool is_word_of(std::string_view letters, std::string_view word) {
  return !word.empty() && word.find_first_not_of(letters) == std::string_view::npos;
}

std::string shown(std::string_view text) {
  return printable(text.substr(0, shown_length)) + (text.size() > shown_length ? "..." : "");
}

// Empty for a good name.
std::string_view name_fault(std::string_view name) {
  if (name.empty()) {
    return "is empty";
  }
  if (name.size() > max_name_length) {
    return "is longer than 1024 bytes";
  }
  if (name.find('\0') != std::string_view::npos) {
    return "contains NUL";
  }
  return is_utf8(name) ? "" : "is not UTF-8";
}

}  // namespace

void check_zt_name(std::string_view name, std::string_view what) {
  if (const std::string_view fault = name_fault(name); !fault.empty()) {
    reject("Name", "the {} '{}' {}, which .zt does not allow", what, shown(name), fault);
  }
}

void check_attribute_keys(const Value& attributes) {
  for (const auto& [key, item] : attributes.entries()) {
    if (!key.is_text()) {
      reject("Schema", "the attribute key {} is not text", shown(to_json(key)));
    }
    check_zt_name(*key.as_text(), "attribute key");
  }
}

void check_shard_name(std::string_view name) {
  if (!is_word_of(shard_letters, name) || name.size() > max_shard_name_length ||
      name.starts_with('.')) {
    reject("ShardName",
           "'{}' is no shard name, which has 1 to {} letters, digits, '.', '_' or '-' and does "
           "not start with '.'",
           shown(name), max_shard_name_length);
  }
}

void check_digest_spelling(std::string_view digest) {
  const std::size_t colon = digest.find(':');
  if (colon == std::string_view::npos || !is_word_of(algorithm_letters, digest.substr(0, colon)) ||
      !is_word_of(hex_digits, digest.substr(colon + 1))) {
    reject("Schema", "the digest '{}' is not ALGORITHM:HEX in lower case", shown(digest));
  }
}

}  // namespace zt
