// The characters that act on a terminal, and so are never shown as they are.
#pragma once

namespace zt {

// C0, DEL, C1, the marks that break a line, and all of Unicode's Bidi_Control.
constexpr bool is_control(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
         (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

}  // namespace zt
