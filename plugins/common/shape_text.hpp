// A shape, for a message.
#pragma once

#include "zt/sdk/host.hpp"

namespace zt::common {

// "[64, 4]"
inline std::string shape_text(const std::vector<std::uint64_t>& shape) {
  std::string text;
  for (const std::uint64_t extent : shape) {
    text += sdk::concat(text.empty() ? "" : ", ", extent);
  }
  return "[" + text + "]";
}

}  // namespace zt::common
