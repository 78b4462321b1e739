#include "icechunk/format/path.hpp"

#include <algorithm>
#include <bit>

#include "zt/sdk/host.hpp"

namespace zt::icechunk {
namespace {

bool is_normal(const std::string& text) {
  const std::string closed = text + '/';
  const auto lacks = [&](std::string_view run) { return closed.find(run) == std::string::npos; };
  return text == "/" || (text.starts_with('/') && lacks("//") && lacks("/./") && lacks("/../"));
}

}  // namespace

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) {
    return 0;
  }
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) {
    return 1;
  }
  if (length == 1 || length > 4 || length > text.size()) {
    return 0;
  }
  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) {
      return 0;
    }
    code = (code << 6) | (next & 0x3f);
  }
  const std::size_t shortest = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return length == shortest && !is_surrogate && code <= 0x10ffff ? length : 0;
}

bool is_utf8(std::string_view text) {
  while (const std::size_t length = utf8_length(text)) {
    text.remove_prefix(length);
  }
  return text.empty();
}

Path::Path(std::string text) : text_(std::move(text)) {
  if (!is_normal(text_)) {
    sdk::fail(ZT_ERROR_MALFORMED, "the node path '", text_, "' is not absolute and normal");
  }
}

Path Path::parent() const {
  return Path(text_.substr(0, std::max<std::size_t>(text_.rfind('/'), 1)));
}

Path Path::operator/(std::string_view segments) const {
  return Path(sdk::concat(text_, is_root() ? "" : "/", segments));
}

}  // namespace zt::icechunk
