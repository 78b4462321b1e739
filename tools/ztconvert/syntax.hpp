// The commands and flags, as data. The parser, the help, the man page and completion read these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace zt::cli {

// A command takes whole groups of flags.
using Groups = unsigned;
enum Group : Groups {
  Common = 1U << 0,
  Reading = 1U << 1,
  Selecting = 1U << 2,
  Editing = 1U << 3,
  Writing = 1U << 4,
  Cat = 1U << 5,
  Verify = 1U << 6,
  Experts = 1U << 7,
  Kit = 1U << 8,
  Applying = 1U << 9,
  Info = 1U << 10,
  Prune = 1U << 16,
  Diff = 1U << 17,
};

struct FlagSyntax {
  Groups group;
  std::string_view name;   // with its dashes
  std::string_view value;  // what its value is called; empty for a switch
  std::string_view help;
  bool repeats = false;
  std::string_view words{};  // the usual values, for completion

  std::string spelling() const;
  bool takes_path() const { return value == "FILE"; }
};

struct Example {
  std::string_view call;
  std::string_view purpose;
};

struct CommandSyntax {
  std::string_view name;
  std::string_view operands;
  std::size_t least = 1;  // operands
  std::size_t most = 1;
  Groups groups = 0;  // besides Common
  std::string_view summary;
  std::string_view description;
  std::vector<Example> examples;

  bool takes(const FlagSyntax& flag) const { return (flag.group & (groups | Common)) != 0; }
};

inline constexpr std::string_view purpose = "convert model checkpoints without losing a bit";
inline constexpr std::string_view exit_statuses =
    "0 for success, 1 for a failure or a difference, 2 for a call that is wrong whatever the files "
    "hold.";

std::span<const FlagSyntax> all_flags();
// The first is the default.
std::span<const CommandSyntax> all_commands();
// Null if there is none.
const CommandSyntax* find_command(std::string_view name);
const FlagSyntax* find_flag(std::string_view name);

}  // namespace zt::cli
