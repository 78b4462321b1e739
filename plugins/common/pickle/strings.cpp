#include "common/pickle/strings.hpp"

#include <algorithm>
#include <charconv>

namespace zt::pickle {
namespace {

constexpr std::size_t longest_character = 10;  // \U0001f600
constexpr std::uint32_t largest_byte = 0xff;

std::uint32_t take_byte(std::string_view& rest) {
  if (rest.empty()) {
    fail_pickle("a string ends inside a character");
  }
  const auto byte = static_cast<std::uint8_t>(rest.front());
  rest.remove_prefix(1);
  return byte;
}

std::uint32_t take_hex(std::string_view& rest, std::size_t digits) {
  std::uint32_t value = 0;
  if (rest.size() < digits ||
      std::from_chars(rest.data(), rest.data() + digits, value, 16).ptr != rest.data() + digits) {
    fail_pickle("a string has a broken escape");
  }
  rest.remove_prefix(digits);
  return value;
}

std::uint32_t take_byte_escape(std::string_view& rest) {
  constexpr std::string_view letters = "nrt\\'\"";
  constexpr std::string_view meanings = "\n\r\t\\'\"";
  const auto letter = static_cast<char>(take_byte(rest));
  if (letter == 'x') {
    return take_hex(rest, 2);
  }
  if (letters.find(letter) == std::string_view::npos) {
    fail_pickle("a string has a broken escape");
  }
  return static_cast<std::uint8_t>(meanings[letters.find(letter)]);
}

// Of UTF-8, a character past the first 256 is only told to be one.
std::uint32_t take_character(std::string_view& rest, Spelling spelling) {
  const std::uint32_t first = take_byte(rest);
  if (spelling == Spelling::Utf8 && first >= 0x80) {
    return (first & 0xfe) == 0xc2 ? ((first & 3) << 6) | (take_byte(rest) & 0x3f) : UINT32_MAX;
  }
  if (first == '\\' && spelling == Spelling::ByteEscapes) {
    return take_byte_escape(rest);
  }
  if (first == '\\' && spelling == Spelling::UnicodeEscapes &&
      (rest.starts_with('u') || rest.starts_with('U'))) {
    const std::size_t digits = take_byte(rest) == 'u' ? 4 : 8;
    return take_hex(rest, digits);
  }
  return first;
}

// 0xxxxxxx, 110xxxxx 10xxxxxx, 1110xxxx 10xxxxxx 10xxxxxx, or 11110xxx and three more.
void append_utf8(std::string& text, std::uint32_t code) {
  constexpr std::array<std::uint32_t, 3> thresholds = {0x80, 0x800, 0x10000};
  constexpr std::array<std::uint32_t, 4> leads = {0, 0xc0, 0xe0, 0xf0};
  auto more =
      static_cast<std::size_t>(std::ranges::upper_bound(thresholds, code) - thresholds.begin());
  text += static_cast<char>(leads[more] | (code >> (6 * more)));
  while (more-- > 0) {
    text += static_cast<char>(0x80 | ((code >> (6 * more)) & 0x3f));
  }
}

class Latin1Stream final : public common::Stream {
 public:
  explicit Latin1Stream(LongString string) : string_(std::move(string)) {
    constexpr std::uint64_t read_length = 256U << 10;
    for (std::uint64_t at = 0; at < string_.bytes.length;) {
      const std::string piece = string_.bytes.text(at, read_length);
      at += piece.size();
      const std::size_t unsure = at < string_.bytes.length ? longest_character : 0;
      std::string_view rest = piece;
      for (; rest.size() > unsure; ++length_) {
        if (length_ % block_length == 0) {
          starts_.push_back(at - rest.size());
        }
        if (take_character(rest, string_.spelling) > largest_byte) {
          fail_pickle("it encodes bytes with a code point above 255");
        }
      }
      at -= rest.size();
    }
    starts_.push_back(string_.bytes.length);
  }

  std::uint64_t length() const { return length_; }

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    std::uint64_t unwanted = offset % block_length;
    for (std::size_t block = offset / block_length; !out.empty(); ++block) {
      const std::string piece =
          string_.bytes.text(starts_.at(block), starts_.at(block + 1) - starts_[block]);
      std::string_view rest = piece;
      for (; unwanted > 0; --unwanted) {
        take_character(rest, string_.spelling);
      }
      for (; !rest.empty() && !out.empty(); out = out.subspan(1)) {
        out.front() = static_cast<std::byte>(take_character(rest, string_.spelling));
      }
    }
  }
  void verify() const override {}

 private:
  static constexpr std::uint64_t block_length = 16U << 10;

  LongString string_;
  std::uint64_t length_ = 0;
  std::vector<std::uint64_t> starts_;  // of each block of characters, as they are spelled
};

}  // namespace

std::string unescape(std::string_view spelled, Spelling spelling) {
  if (spelling == Spelling::Raw || spelling == Spelling::Utf8) {
    return std::string(spelled);
  }
  std::string text;
  while (!spelled.empty()) {
    const std::uint32_t character = take_character(spelled, spelling);
    if (spelling == Spelling::ByteEscapes) {
      text += static_cast<char>(character);
    } else {
      append_utf8(text, character);
    }
  }
  return text;
}

std::string utf8_of_utf32(std::string_view words) {
  std::string text;
  for (; words.size() >= 4; words.remove_prefix(4)) {
    append_utf8(text, static_cast<std::uint32_t>(common::little_endian(words.substr(0, 4))));
  }
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

common::StoredBytes as_latin1(const LongString& string) {
  if (string.spelling == Spelling::Raw) {
    return string.bytes;
  }
  const auto stream = std::make_shared<const Latin1Stream>(string);
  return {string.bytes.file, 0, stream->length(), stream};
}

}  // namespace zt::pickle
