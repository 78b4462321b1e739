// Unicode, globs and other matters of text.
#pragma once

#include <charconv>

#include "base/fail.hpp"
#include "zt/sdk/host.hpp"
#include "zt/value.hpp"

namespace zt {

using sdk::as_bytes;
using sdk::as_text;

struct CodePoint {
  char32_t value = 0;
  std::size_t length = 0;  // 0 if the text does not start with valid UTF-8
};
CodePoint first_code_point(std::string_view text);
bool is_utf8(std::string_view text);
// `text` is UTF-8.
bool is_nfc(std::string_view text);

// The whole name must match. `*` crosses '.' and '/'; `?` and [a-z] work as in a shell.
bool glob_matches(std::string_view glob, std::string_view name);

std::string to_lower(std::string_view text);
inline constexpr std::size_t most_names_shown = 5;
// "a, b, c", with the count of the rest in place of those past `most`.
std::string join(std::span<const std::string> items, std::size_t most = SIZE_MAX);

// A value as JSON, cut short for a message.
std::string abridged_json(const Value& value);

// Nothing unless the whole text is a number of that type.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

// For one that a user typed. InvalidInput otherwise: "'TEXT' FAULT".
template <class Number>
Number require_number(std::string_view text, std::string_view fault) {
  const auto number = parse_number<Number>(text.substr(text.starts_with('+') ? 1 : 0));
  if (!number) {
    fail(ErrorKind::InvalidInput, "'{}' {}", text, fault);
  }
  return *number;
}

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

// C0, DEL, C1, the marks that break a line, and all of Unicode's Bidi_Control.
constexpr bool is_control(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
         (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

}  // namespace zt
