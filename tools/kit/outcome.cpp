#include <array>

#include "kit/kit.hpp"

namespace zt::kit {

const char* to_string(Outcome outcome) {
  constexpr std::array names = {"passed", "failed", "skipped"};
  return names.at(static_cast<std::size_t>(outcome));
}

}  // namespace zt::kit
