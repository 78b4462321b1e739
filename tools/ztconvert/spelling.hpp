// What a mistyped word may have meant.
#pragma once

#include <string>
#include <string_view>

namespace zt::cli {

// Empty if nothing is near.
std::string_view nearest_command(std::string_view word);
std::string_view nearest_flag(std::string_view word);

// The end of a message: a question if something was `meant`, else a pointer to the help.
std::string suggestion(std::string_view meant);

}  // namespace zt::cli
