// The text of --help.
#pragma once

#include "syntax.hpp"

namespace zt::cli {

std::string command_help(const CommandSyntax& command);
// The commands, and then the default one's help.
std::string general_help();

}  // namespace zt::cli
