// Holds JSON to the limits before any of it is built, which takes ten times its size.
#pragma once

#include "base/json.hpp"

namespace zt {

// It allocates next to nothing, and leaves bad syntax to the parser.
void check_json_limits(std::string_view text, const Limits& limits, JsonTags tags);

}  // namespace zt
