#include "arguments.hpp"

#include <unistd.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "spelling.hpp"

namespace zt::cli {
namespace {

namespace po = boost::program_options;

po::options_description describe_flags() {
  po::options_description description;
  for (const FlagSyntax& flag : all_flags()) {
    std::string name = flag.name.starts_with("--") ? std::string(flag.name.substr(2))
                                                   : "," + std::string(flag.name.substr(1));
    if (flag.name == "--help") {
      name += ",h";
    }
    description.add_options()(name.c_str(), new po::untyped_value(flag.value.empty()));
  }
  return description;
}

std::vector<po::option> split_words(const std::vector<std::string>& words) {
  const po::options_description description = describe_flags();
  const int style = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
  try {
    return po::command_line_parser(words).options(description).style(style).run().options;
  } catch (const po::unknown_option& error) {
    const std::string word = error.get_option_name();
    const std::string name = word.substr(0, word.find('='));
    misuse("there is no flag {}{}", name, suggestion(nearest_flag(name)));
  } catch (const po::error& error) {
    misuse("{}", error.what());
  }
}

void add_word(Arguments& arguments, const po::option& option) {
  std::string value = option.value.empty() ? "" : option.value.front();
  if (option.position_key >= 0) {
    arguments.operands.push_back(std::move(value));
    return;
  }
  const std::string& key = option.string_key;
  const FlagSyntax* flag = find_flag(key.starts_with('-') ? key : "--" + key);
  if (!flag->value.empty()) {
    if (value.empty() || (value.starts_with("--") && find_flag(value) != nullptr)) {
      misuse("{} needs a value: {}", flag->name, flag->spelling());
    }
    if (!flag->repeats && arguments.has(flag->name)) {
      misuse("{} is given twice", flag->name);
    }
  }
  arguments.flags.push_back({flag, std::move(value)});
}

void take_command(Arguments& arguments) {
  auto& operands = arguments.operands;
  arguments.command = operands.empty() ? nullptr : find_command(operands.front());
  arguments.command_named = arguments.command != nullptr;
  if (arguments.command_named) {
    operands.erase(operands.begin());
  } else {
    arguments.command = &all_commands().front();
  }
}

// Without this, `ztconvert verfy m.zt` would be an attempt to write m.zt.
void refuse_mistyped_command(const Arguments& arguments) {
  if (arguments.command_named || arguments.operands.empty()) {
    return;
  }
  const std::string& word = arguments.operands.front();
  if (word.find_first_of("./") != std::string::npos || access(word.c_str(), F_OK) == 0) {
    return;
  }
  if (const std::string_view meant = nearest_command(word); !meant.empty()) {
    misuse("'{}' is neither a command nor a file{}", word, suggestion(meant));
  }
}

void check_against_command(const Arguments& arguments) {
  const CommandSyntax& command = *arguments.command;
  for (const Flag& flag : arguments.flags) {
    if (!command.takes(*flag.syntax)) {
      misuse("{0} does not take {1}; see 'ztconvert {0} --help'", command.name, flag.syntax->name);
    }
  }
  const std::size_t count = arguments.operands.size();
  if (arguments.has("--in-place")) {
    if (count != 1) {
      misuse("--in-place takes one INPUT and no OUTPUT; edit several models with a loop");
    }
  } else if (count < command.least || count > command.most) {
    misuse("too {} operands. Usage: ztconvert {} {}; see 'ztconvert --help'",
           count < command.least ? "few" : "many", command.name, command.operands);
  }
  if (std::ranges::any_of(arguments.operands, &std::string::empty) && command.name != "cat") {
    misuse("an operand is empty. Usage: ztconvert {} {}", command.name, command.operands);
  }
}

}  // namespace

std::optional<std::string> Arguments::value(std::string_view flag) const {
  for (const Flag& given : flags) {
    if (given.syntax->name == flag) {
      return given.value;
    }
  }
  return std::nullopt;
}

std::vector<std::string> Arguments::values(std::string_view flag) const {
  std::vector<std::string> found;
  for (const Flag& given : flags) {
    if (given.syntax->name == flag) {
      found.push_back(given.value);
    }
  }
  return found;
}

Arguments parse_arguments(const std::vector<std::string>& words) {
  Arguments arguments;
  for (const po::option& option : split_words(words)) {
    add_word(arguments, option);
  }
  take_command(arguments);
  if (!arguments.has("--help") && !arguments.has("--version")) {
    refuse_mistyped_command(arguments);
    check_against_command(arguments);
  }
  return arguments;
}

}  // namespace zt::cli
