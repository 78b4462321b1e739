#include "base/text.hpp"

#include <fmt/format.h>
#include <fnmatch.h>
#include <openssl/evp.h>
#include <utf8proc.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <climits>
#include <cstdlib>

#include "zt/error.hpp"

namespace zt {
namespace {

std::string_view after_ascii(std::string_view text) {
  const auto is_ascii = [](unsigned char c) { return c < 0x80; };
  return {std::find_if_not(text.begin(), text.end(), is_ascii), text.end()};
}

const utf8proc_uint8_t* units(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

}  // namespace

CodePoint first_code_point(std::string_view text) {
  if (!text.empty() && static_cast<unsigned char>(text[0]) < 0x80) {
    return {static_cast<char32_t>(text[0]), 1};
  }
  utf8proc_int32_t value = 0;
  const auto length =
      utf8proc_iterate(units(text), static_cast<utf8proc_ssize_t>(text.size()), &value);
  return length > 0 ? CodePoint{static_cast<char32_t>(value), static_cast<std::size_t>(length)}
                    : CodePoint{};
}

bool is_utf8(std::string_view text) {
  for (std::size_t length = 1; length != 0 && !(text = after_ascii(text)).empty();) {
    length = first_code_point(text).length;
    text.remove_prefix(length);
  }
  return text.empty();
}

bool is_nfc(std::string_view text) {
  if (after_ascii(text).empty()) {
    return true;
  }
  utf8proc_uint8_t* composed = nullptr;
  const auto length =
      utf8proc_map(units(text), static_cast<utf8proc_ssize_t>(text.size()), &composed,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<void, void (*)(void*)> owner(composed, std::free);
  return length >= 0 && text == std::string_view(reinterpret_cast<const char*>(composed),
                                                 static_cast<std::size_t>(length));
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const auto [value, length] = first_code_point(text);
    if (length > 0 && !is_control(value)) {
      result += text.substr(0, length);
    } else if (length > 1) {
      result += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(value));
    } else if (text[0] == '\n') {
      result += "\\n";
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

bool glob_matches(std::string_view glob, std::string_view name) {
  return glob == name || fnmatch(std::string(glob).c_str(), std::string(name).c_str(), 0) == 0;
}

std::string to_lower(std::string_view text) {
  return boost::algorithm::to_lower_copy(std::string(text), std::locale::classic());
}

std::string join(std::span<const std::string> items, std::size_t most) {
  const std::string result =
      fmt::format("{}", fmt::join(items.first(std::min(items.size(), most)), ", "));
  return items.size() > most ? fmt::format("{} and {} more", result, items.size() - most) : result;
}

std::string abridged_json(const Value& value) {
  constexpr std::size_t longest = 60;
  const std::string text = to_json(value, {.ascii = true});
  return text.size() <= longest ? text : text.substr(0, longest) + "...";
}

std::string to_base64(std::string_view bytes) {
  constexpr std::size_t step = 3U << 20;  // OpenSSL counts in an int
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&text[at / 3 * 4]), units(bytes) + at,
                    static_cast<int>(std::min(step, bytes.size() - at)));
  }
  return text;
}

// OpenSSL decodes padding as zeros, and allows it anywhere.
std::optional<std::string> from_base64(std::string_view text) {
  const std::size_t padding = text.size() - std::min(text.find('='), text.size());
  std::string bytes(text.size() / 4 * 3, '\0');
  if (text.size() % 4 != 0 || text.size() > INT_MAX || padding > 2 ||
      (padding != 0 && text.back() != '=') ||
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), units(text),
                      static_cast<int>(text.size())) != std::ssize(bytes)) {
    return std::nullopt;
  }
  return bytes.erase(bytes.size() - padding);
}

}  // namespace zt
