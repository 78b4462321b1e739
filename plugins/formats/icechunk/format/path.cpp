#include "icechunk/format/path.hpp"

#include <utf8proc.h>

#include <algorithm>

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
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return std::max<utf8proc_ssize_t>(length, 0);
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
