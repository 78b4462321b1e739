#include "help.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace zt::cli {
namespace {

constexpr std::size_t page_width = 80;
constexpr std::size_t term_width = 26;

// Lines after the first are indented; the first is taken to start at that column.
std::string wrapped(std::string_view text, std::size_t indent) {
  std::string lines;
  while (text.size() > page_width - indent) {
    const std::size_t cut = text.rfind(' ', page_width - indent);
    if (cut == std::string_view::npos) {
      break;
    }
    lines += fmt::format("{}\n{:{}}", text.substr(0, cut), "", indent);
    text.remove_prefix(cut + 1);
  }
  return lines + std::string(text) + '\n';
}

std::string definition(std::string_view term, std::string_view text) {
  const std::size_t used = term.size() + 2;
  const std::string gap = used + 2 > term_width ? '\n' + std::string(term_width, ' ')
                                                : std::string(term_width - used, ' ');
  return fmt::format("  {}{}{}", term, gap, wrapped(text, term_width));
}

std::string flag_section(std::string_view title, Groups groups) {
  std::string text;
  for (const FlagSyntax& flag : all_flags()) {
    if ((flag.group & groups) != 0) {
      text += definition(flag.spelling(), flag.help);
    }
  }
  return text.empty() ? text : fmt::format("\n{}:\n{}", title, text);
}

std::string details(const CommandSyntax& command) {
  std::string text = wrapped(command.description, 0) + flag_section("Flags", command.groups) +
                     flag_section("Flags of every command", Common) + "\nExamples:\n";
  for (const Example& example : command.examples) {
    text += fmt::format("  # {}\n  ztconvert {}\n", example.purpose, example.call);
  }
  return text;
}

}  // namespace

std::string command_help(const CommandSyntax& command) {
  return fmt::format("Usage: ztconvert {} [FLAG...] {}\n\n{}.\n{}", command.name, command.operands,
                     command.summary, details(command));
}

std::string general_help() {
  std::string commands;
  for (const CommandSyntax& command : all_commands()) {
    commands += definition(fmt::format("{} {}", command.name, command.operands), command.summary);
  }
  return fmt::format(
      "ztconvert: {}\n\n"
      "Usage: ztconvert [FLAG...] INPUT... OUTPUT\n"
      "       ztconvert COMMAND [FLAG...] OPERAND...\n\n"
      "Commands ('ztconvert COMMAND --help' says more):\n{}\n{}\n{}",
      purpose, commands, details(all_commands().front()),
      wrapped(fmt::format("It exits with {}", exit_statuses), 0));
}

}  // namespace zt::cli
