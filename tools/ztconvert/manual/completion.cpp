// Each script finds the command among the words typed, and offers its flags, their usual values
// and files.
#include <fmt/core.h>

#include "manual/manual.hpp"
#include "syntax.hpp"

namespace zt::cli {
namespace {

// For all three shells.
std::string shell_quoted(std::string_view text) {
  std::string result = "'";
  for (const char letter : text) {
    result += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return result + '\'';
}

// Of the commands that take `flag`, or of all.
std::string command_names(std::string_view separator, const FlagSyntax* flag = nullptr) {
  std::string names;
  for (const CommandSyntax& command : all_commands()) {
    if (flag != nullptr && !command.takes(*flag)) {
      continue;
    }
    names.append(names.empty() ? "" : separator).append(command.name);
  }
  return names;
}

// A `case` arm for each command, the default one last, that sets `flags` to an array.
std::string flag_cases(std::string (*spell)(const FlagSyntax&)) {
  std::string cases;
  for (const CommandSyntax& command : all_commands()) {
    std::string flags;
    for (const FlagSyntax& flag : all_flags()) {
      if (command.takes(flag)) {
        flags += ' ' + spell(flag);
      }
    }
    const std::string_view pattern = cases.empty() ? "*" : command.name;
    cases.insert(0, fmt::format("    {}) flags=({} ) ;;\n", pattern, flags));
  }
  return cases;
}

std::string zsh_flag(const FlagSyntax& flag) {
  std::string spec = fmt::format("{}{}[{}]", flag.repeats ? "*" : "", flag.name, flag.help);
  if (flag.takes_path()) {
    spec += ":file:_files";
  } else if (!flag.value.empty()) {
    spec += flag.words.empty() ? ":value: " : fmt::format(":value:({})", flag.words);
  }
  return "\n      " + shell_quoted(spec);
}

std::string fish_flag(const FlagSyntax& flag) {
  std::string line = "complete -c ztconvert";
  if (flag.group != Common) {
    line += fmt::format(" -n '__ztconvert_runs {}'", command_names(" ", &flag));
  }
  line += flag.name.starts_with("--") ? fmt::format(" -l {}", flag.name.substr(2))
                                      : fmt::format(" -s {}", flag.name.substr(1));
  if (!flag.value.empty()) {
    line += flag.takes_path() ? " -r" : " -x";
  }
  if (!flag.words.empty()) {
    line += " -a " + shell_quoted(flag.words);
  }
  return line + " -d " + shell_quoted(flag.help) + '\n';
}

}  // namespace

std::string bash_completion() {
  std::string values;
  for (const FlagSyntax& flag : all_flags()) {
    if (flag.value.empty() || flag.takes_path()) {
      continue;
    }
    values += fmt::format("    {}) words={} ;;\n", flag.name, shell_quoted(flag.words));
  }
  return fmt::format(R"(# bash completion for ztconvert
_ztconvert() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} command='' word words flags
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in {0}) command=$word; break ;; esac
  done
  case $command in
{1}  esac
  case ${{COMP_WORDS[COMP_CWORD-1]}} in
{2}    plugins) words='check new' ;;
    *)
      if [[ $current == -* ]]; then
        words=${{flags[*]}}
      else
        mapfile -t COMPREPLY < <(compgen -f -- "$current"
          ((COMP_CWORD > 1)) || compgen -W '{3}' -- "$current")
        return
      fi ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o filenames -F _ztconvert ztconvert
)",
                     command_names("|"),
                     flag_cases([](const FlagSyntax& flag) { return std::string(flag.name); }),
                     values, command_names(" "));
}

std::string zsh_completion() {
  return fmt::format(R"zsh(#compdef ztconvert
local -a flags
local operands=_files command=${{${{words[2,CURRENT-1]}}[(r)({0})]}}
case $command in
{1}esac
if [[ -z $command ]]; then
  operands='{{_alternative "commands:command:({2})" "files:file:_files"}}'
elif [[ $words[CURRENT-1] == plugins ]]; then
  operands='(check new)'
fi
_arguments $flags "*:operand:$operands"
)zsh",
                     command_names("|"), flag_cases(zsh_flag), command_names(" "));
}

std::string fish_completion() {
  std::string script = fmt::format(R"(# fish completion for ztconvert
function __ztconvert_runs
    __fish_seen_subcommand_from $argv; and return
    contains {1} $argv; and not __fish_seen_subcommand_from {0}
end
complete -c ztconvert -n '__fish_seen_subcommand_from plugins' -a 'check new'
)",
                                   command_names(" "), all_commands().front().name);
  for (const CommandSyntax& command : all_commands()) {
    script += fmt::format("complete -c ztconvert -n __fish_use_subcommand -a {} -d {}\n",
                          command.name, shell_quoted(command.summary));
  }
  for (const FlagSyntax& flag : all_flags()) {
    script += fish_flag(flag);
  }
  return script;
}

}  // namespace zt::cli
