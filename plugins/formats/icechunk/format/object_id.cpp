#include "icechunk/format/object_id.hpp"

#include <absl/strings/ascii.h>

#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace zt::icechunk {
namespace {

constexpr std::string_view digits = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

}  // namespace

std::string to_base32(std::span<const std::uint8_t> bytes) {
  std::string text;
  unsigned pending = 0;
  unsigned bits = 0;
  for (const std::uint8_t byte : bytes) {
    pending = (pending << 8) | byte;
    for (bits += 8; bits >= 5; bits -= 5) {
      text += digits[(pending >> (bits - 5)) & 31];
    }
  }
  if (bits != 0) {
    text += digits[(pending << (5 - bits)) & 31];
  }
  return text;
}

bool from_base32(std::string_view text, std::span<std::uint8_t> bytes) {
  if (text.size() != ((bytes.size() * 8) + 4) / 5) {
    return false;
  }
  std::size_t pending = 0;
  unsigned bits = 0;
  auto out = bytes.begin();
  for (const char letter : text) {
    const std::size_t digit = digits.find(absl::ascii_toupper(letter));
    if (digit == std::string_view::npos) {
      return false;
    }
    pending = (pending << 5) | digit;
    bits += 5;
    if (bits >= 8) {
      bits -= 8;
      *out++ = static_cast<std::uint8_t>(pending >> bits);
    }
  }
  return pending % (1U << bits) == 0;
}

void fill_randomly(std::span<std::uint8_t> bytes) {
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot get random bytes for an id");
  }
}

}  // namespace zt::icechunk
