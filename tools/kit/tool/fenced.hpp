// Memory that makes an overrun crash at once.
#pragma once

#include "zt/value.hpp"

namespace zt::kit {

// `size` bytes of `fill`, just before a page that can be neither read nor written. They live as
// long as the process.
MutableByteSpan fenced(std::size_t size, std::byte fill);

}  // namespace zt::kit
