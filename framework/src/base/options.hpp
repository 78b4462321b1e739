// Checking a user's options against those that a format, store or profile declares.
#pragma once

#include "zt/abi/base.h"
#include "zt/context.hpp"

namespace zt {

struct OptionInfo {
  std::string name{};
  zt_option_type type = ZT_OPTION_TEXT;
  std::optional<std::string> default_value{};
  std::string help{};
  std::vector<std::string> choices{};
  bool repeats = false;
  std::string minimum{};  // empty: none
  std::string maximum{};
};

// The map that zt_job_api.options documents. A bad value, or a name that is not declared, is
// misuse. `owner` is for the message: "the zt writer".
Value resolve_options(std::span<const OptionInfo> declared, const Options& given,
                      std::string_view owner);

// Removes the options whose names start with `prefix`, and gives them without it.
Options take_options(Options& options, std::string_view prefix);

}  // namespace zt
