#include <map>

#include "commands/commands.hpp"

namespace zt::cli {
namespace {

// For each snapshot's id, the branches and tags that point to it.
std::map<std::string, std::string> labels_of(const Value& log) {
  std::map<std::string, std::string> labels;
  for (const auto& [field, noun] : {std::pair("branches", "branch"), std::pair("tags", "tag")}) {
    for (const auto& [name, id] : log[field].entries()) {
      labels[shown(id)] += fmt::format(" ({} {})", noun, shown(name));
    }
  }
  return labels;
}

std::string indented_lines(std::string_view message) {
  std::string text;
  while (!message.empty()) {
    const std::string_view line = message.substr(0, message.find('\n'));
    text += "    " + printable(line) + '\n';
    message.remove_prefix(std::min(line.size() + 1, message.size()));
  }
  return text;
}

std::string listing(const Value& log) {
  auto labels = labels_of(log);
  std::string text;
  for (const Value& snapshot : items_of(log["snapshots"])) {
    const std::string id = shown(snapshot["id"]);
    text += fmt::format("{}  {}{}\n{}", id, shown(snapshot["time"]), labels[id],
                        indented_lines(snapshot["message"].as_text().value_or("")));
    for (const auto& [what, names] : snapshot["changes"].entries()) {
      if (names.size() > 0) {
        text += fmt::format("      {}: {}\n", shown(what), abridged(names));
      }
    }
  }
  return text;
}

}  // namespace

Status run_log(const Request& request) {
  const Value log = history(request.operands[0], request.reading, request.context);
  if (request.json) {
    request.console.print_json(log);
  } else {
    request.console.print(listing(log));
  }
  return Status::Success;
}

}  // namespace zt::cli
