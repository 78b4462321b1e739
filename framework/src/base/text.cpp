#include "base/text.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/controls.hpp"
#include "zt/error.hpp"

namespace zt {
namespace {

constexpr std::string_view base64_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool is_ascii(std::string_view text) {
  unsigned char seen = 0;
  for (const char c : text) {
    seen |= static_cast<unsigned char>(c);
  }
  return seen < 0x80;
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

// A tokenizer brings 100,000 short strings, nearly all of one-byte and two-byte characters.
bool is_utf8(std::string_view text) {
  constexpr std::uint64_t high_bits = 0x8080808080808080;
  const utf8proc_uint8_t* bytes = units(text);
  std::size_t at = 0;
  while (at < text.size()) {
    if (std::uint64_t word = 0; text.size() - at >= sizeof word) {
      std::memcpy(&word, bytes + at, sizeof word);
      if ((word & high_bits) == 0) {
        at += sizeof word;
        continue;
      }
    }
    while (at < text.size() && bytes[at] < 0x80) {
      ++at;
    }
    if (at + 1 < text.size() && bytes[at] >= 0xc2 && bytes[at] <= 0xdf && bytes[at + 1] >> 6 == 2) {
      at += 2;
    } else if (at < text.size()) {
      const std::size_t length = first_code_point(text.substr(at)).length;
      if (length == 0) {
        return false;
      }
      at += length;
    }
  }
  return true;
}

bool is_nfc(std::string_view text) {
  if (is_ascii(text)) {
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
  std::string result(text);
  for (char& c : result) {
    c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return result;
}

std::string join(std::span<const std::string> items, std::size_t most) {
  std::string result;
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i) {
    result += i == 0 ? "" : ", ";
    result += items[i];
  }
  return items.size() > most ? fmt::format("{} and {} more", result, items.size() - most) : result;
}

std::string to_base64(std::string_view bytes) {
  std::string text;
  text.reserve((bytes.size() + 2) / 3 * 4);
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - at);
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < count; ++i) {
      group |= std::uint32_t{static_cast<unsigned char>(bytes[at + i])} << (16 - (8 * i));
    }
    for (std::size_t i = 0; i < 4; ++i) {
      text += i <= count ? base64_digits[(group >> (18 - (6 * i))) & 63] : '=';
    }
  }
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  if (text.size() % 4 != 0) {
    return std::nullopt;
  }
  for (int i = 0; i < 2 && text.ends_with('='); ++i) {
    text.remove_suffix(1);
  }
  std::string bytes;
  std::uint32_t group = 0;
  unsigned bits = 0;
  for (const char c : text) {
    const std::size_t digit = base64_digits.find(c);
    if (digit == std::string_view::npos) {
      return std::nullopt;
    }
    group = (group << 6) | static_cast<std::uint32_t>(digit);
    bits += 6;
    if (bits >= 8) {
      bits -= 8;
      bytes += static_cast<char>(group >> bits);
    }
  }
  return bytes;
}

}  // namespace zt
