#include <fmt/core.h>

#include "manual/manual.hpp"
#include "syntax.hpp"

namespace zt::cli {
namespace {

// Text that roff prints as it is, so that a flag or an example can be pasted.
std::string literal(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    switch (letter) {
      case '-':
        escaped += "\\-";
        break;
      case '\\':
        escaped += "\\e";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string flag_list(Groups groups) {
  std::string text;
  for (const FlagSyntax& flag : all_flags()) {
    if ((flag.group & groups) == 0) {
      continue;
    }
    text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", literal(flag.name), literal(flag.value),
                        literal(flag.help));
  }
  return text;
}

std::string command_section(const CommandSyntax& command) {
  std::string text = fmt::format(".SS {}\n{}.\n{}\n{}", command.name, literal(command.summary),
                                 literal(command.description), flag_list(command.groups));
  for (const Example& example : command.examples) {
    text += fmt::format(".PP\n{}:\n.RS 4\n.EX\nztconvert {}\n.EE\n.RE\n", literal(example.purpose),
                        literal(example.call));
  }
  return text;
}

}  // namespace

std::string man_page() {
  std::string synopsis;
  std::string commands;
  for (const CommandSyntax& command : all_commands()) {
    synopsis += fmt::format("\\fBztconvert {}\\fR [\\fIFLAG\\fR...] {}\n.br\n", command.name,
                            literal(command.operands));
    commands += command_section(command);
  }
  return fmt::format(R"(.TH ZTCONVERT 1 "" "ztconvert {}" "User Commands"
.SH NAME
ztconvert \- {}
.SH SYNOPSIS
{}.SH COMMANDS
{}.SH FLAGS OF EVERY COMMAND
{}.SH ENVIRONMENT
.TP
.B ZT_PLUGIN_PATH
Folders to search for plugins, with colons between them.
.SH EXIT STATUS
{}
)",
                     ZT_VERSION, purpose, synopsis, commands, flag_list(Common), exit_statuses);
}

}  // namespace zt::cli
