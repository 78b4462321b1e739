// Files that describe the command to other programs.
#pragma once

#include <string>

namespace zt::cli {

std::string man_page();
std::string bash_completion();
std::string zsh_completion();
std::string fish_completion();

}  // namespace zt::cli
