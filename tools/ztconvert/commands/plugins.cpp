#include <algorithm>

#include "commands/commands.hpp"
#include "kit/kit.hpp"
#include "terminal.hpp"

namespace zt::cli {
namespace {

constexpr std::uint64_t longest_timeout = 24 * 3600;

std::string joined(const Value& array, std::string_view separator) {
  std::string text;
  for (const Value& item : items_of(array)) {
    text.append(text.empty() ? "" : separator).append(shown(item));
  }
  return text;
}

std::string range_of(const Value& option) {
  const std::string least = shown(option["minimum"]);
  const std::string most = shown(option["maximum"]);
  return (least.empty() ? "" : " from " + least) + (most.empty() ? "" : " up to " + most);
}

std::string option_lines(const Value& offer, const std::string& prefix) {
  std::string text;
  for (const Value& option : items_of(offer["options"])) {
    const std::string choices = joined(option["choices"], "|");
    const std::string fallback = shown(option["default"]);
    const bool repeats = option["repeats"].as_bool().value_or(false);
    text += fmt::format("      {}{}=<{}>{}  {}{}\n", prefix, shown(option["name"]),
                        choices.empty() ? shown(option["type"]) + range_of(option) : choices,
                        repeats ? "..." : "", shown(option["help"]),
                        fallback.empty() ? "" : " [default: " + fallback + ']');
  }
  return text;
}

std::string format_lines(const Value& formats, std::string_view verb, const std::string& flag) {
  std::string text;
  for (const Value& format : items_of(formats)) {
    const std::string extensions = joined(format["extensions"], " ");
    text += fmt::format("  {} {}{}\n", verb, shown(format["name"]),
                        extensions.empty() ? "" : " (" + extensions + ')') +
            option_lines(format, flag);
  }
  return text;
}

// There are many, so they share a line. Their options follow.
std::string recipe_lines(const Value& recipes) {
  std::string names;
  std::string options;
  for (const Value& recipe : items_of(recipes)) {
    names += ' ' + shown(recipe["name"]);
    options += option_lines(recipe, shown(recipe["name"]) + ',');
  }
  return names.empty() ? "" : "  recipes" + names + '\n' + options;
}

std::string plugin_lines(const Value& plugin) {
  std::string text = fmt::format("{} {}  {}\n", shown(plugin["name"]), shown(plugin["version"]),
                                 shown(plugin["path"])) +
                     format_lines(plugin["providers"], "reads", "-i ") +
                     format_lines(plugin["sinks"], "writes", "-o ");
  for (const Value& store : items_of(plugin["stores"])) {
    const std::string scheme = shown(store["name"]);
    text += "  store " + scheme + "://\n" + option_lines(store, "-i|-o " + scheme + '.');
  }
  for (const Value& profile : items_of(plugin["profiles"])) {
    text += fmt::format("  {} {}\n", shown(profile["kind"]), shown(profile["id"])) +
            option_lines(profile, ",");
  }
  for (const Value& transform : items_of(plugin["transforms"])) {
    text += "  transform " + shown(transform["name"]) + '\n' + option_lines(transform, ",");
  }
  for (const Value& runtime : items_of(plugin["runtimes"])) {
    const std::string format = shown(runtime["format"]);
    text += fmt::format("  runtime {}{}\n", shown(runtime["name"]),
                        format.empty() ? "" : " (" + format + ')') +
            option_lines(runtime, ",");
  }
  return text + recipe_lines(plugin["recipes"]);
}

Status list_plugins(const Request& request) {
  const Value found = request.context.plugins.describe();
  if (request.json) {
    request.console.print_json(found);
    return Status::Success;
  }
  std::string text;
  for (const Value& plugin : items_of(found["plugins"])) {
    text += plugin_lines(plugin) + '\n';
  }
  std::string types;
  for (const Value& family : items_of(found["architectures"])) {
    types += ' ' + (family["error"].is_text()
                        ? fmt::format("none, because of {}: {}", shown(family["path"]),
                                      shown(family["error"]))
                        : joined(family["model_types"], " "));
  }
  text += types.empty() ? "" : "Families:" + types + "\n\n";
  for (const Value& rejected : items_of(found["rejected"])) {
    text += fmt::format("Rejected {}: {}\n", shown(rejected["path"]), shown(rejected["reason"]));
  }
  request.console.print(text + "Searched:\n  " + joined(found["searched"], "\n  ") + '\n');
  return Status::Success;
}

Status new_plugin(const Request& request) {
  const std::vector<std::string> files =
      kit::new_plugin(request.operands[1], request.arguments.value("--kind").value_or("layout"));
  if (request.json) {
    request.console.print_json(Value::map({{"files", array_of(files, std::identity())}}));
  } else {
    for (const auto& file : files) {
      request.console.summarize("Wrote " + printable(file) + '\n');
    }
  }
  return Status::Success;
}

Value describe(const kit::CheckResult& result) {
  return Value::map({{"name", printable(result.name)},
                     {"outcome", to_string(result.outcome)},
                     {"detail", printable(result.detail)}});
}

// Like every failure, a finding is also an "error": the first one.
Value check_report(const std::string& file, const std::vector<kit::CheckResult>& results) {
  const auto failed = std::ranges::find(results, kit::Outcome::Failed, &kit::CheckResult::outcome);
  std::vector<Value::Entry> entries = {{"path", file},
                                       {"passed", Value::boolean(failed == results.end())},
                                       {"checks", array_of(results, describe)}};
  if (failed != results.end()) {
    const Error error(ErrorKind::Plugin, failed->name + ": " + failed->detail);
    entries.emplace_back("error", describe_error(error.in_file(file)));
  }
  return Value::map(std::move(entries));
}

kit::CheckOptions check_options(const Request& request) {
  kit::CheckOptions options{.samples = {request.operands.begin() + 2, request.operands.end()},
                            .plugins = request.arguments.values("--plugin"),
                            .store_options = request.arguments.values("-i"),
                            .only = request.arguments.value("--only").value_or(""),
                            .keep = request.arguments.value("--keep-inputs").value_or("")};
  if (const auto seconds = request.number("--timeout")) {
    if (*seconds == 0 || *seconds > longest_timeout) {
      misuse("--timeout takes a number from 1 to {}", longest_timeout);
    }
    options.patience = std::chrono::seconds(*seconds);
  }
  return options;
}

Status check_plugin(const Request& request) {
  const std::string& file = request.operands[1];
  const auto results = kit::check_plugin(file, check_options(request));
  const auto failed = std::ranges::count(results, kit::Outcome::Failed, &kit::CheckResult::outcome);
  if (request.json) {
    request.console.print_json(check_report(file, results));
  } else {
    Table table("<<<");
    for (const auto& [name, outcome, detail] : results) {
      table.add({to_string(outcome), printable(name), printable(detail)});
    }
    request.console.print(fmt::format("{}{}: {}, {} failed\n", table.text(), printable(file),
                                      counted(results.size(), "check"), failed));
  }
  return failed == 0 ? Status::Success : Status::Failure;
}

}  // namespace

Status run_plugins(const Request& request) {
  const auto& operands = request.operands;
  if (request.arguments.has("--kind") && (operands.empty() || operands[0] != "new")) {
    misuse("--kind is for 'plugins new DIR'");
  }
  if (operands.size() >= 2 && operands[0] == "check") {
    return check_plugin(request);
  }
  for (const char* flag : {"--timeout", "--only", "--keep-inputs"}) {
    if (request.arguments.has(flag)) {
      misuse("{} is for 'plugins check FILE'", flag);
    }
  }
  if (operands.empty()) {
    return list_plugins(request);
  }
  if (operands.size() == 2 && operands[0] == "new") {
    return new_plugin(request);
  }
  misuse("usage: ztconvert plugins {}", request.arguments.command->operands);
}

}  // namespace zt::cli
