// The command line, split into a command, its flags and its operands.
#pragma once

#include <fmt/core.h>

#include <optional>

#include "syntax.hpp"
#include "zt/error.hpp"

namespace zt::cli {

// The rule of an error that makes the command exit with 2.
inline constexpr std::string_view usage_rule = "Usage";

template <class... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(ErrorKind::InvalidInput, fmt::format(cause, std::forward<Args>(args)...),
              std::string(usage_rule));
}

struct Flag {
  const FlagSyntax* syntax = nullptr;
  std::string value{};
};

struct Arguments {
  const CommandSyntax* command = nullptr;
  bool command_named = false;  // else it is the default
  std::vector<Flag> flags{};   // in the order given
  std::vector<std::string> operands{};

  // A flag is named with its dashes.
  bool has(std::string_view flag) const { return value(flag).has_value(); }
  std::optional<std::string> value(std::string_view flag) const;
  std::vector<std::string> values(std::string_view flag) const;
};

// `words` lacks the program's name. With --help or --version, the operands go unchecked.
Arguments parse_arguments(const std::vector<std::string>& words);

}  // namespace zt::cli
