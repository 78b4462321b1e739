// The commands on a repository's history: log, tag and prune.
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

std::string prune_summary(const Value& result, const std::string& path, bool dry_run) {
  const auto number = [&](std::string_view key) { return result[key].as_unsigned().value_or(0); };
  return fmt::format("{}: {} {} and {}, {} {}; {} {}\n", printable(path),
                     dry_run ? "would remove" : "removed",
                     counted(result["expired"].size(), "commit"), counted(number("files"), "file"),
                     dry_run ? "to free" : "which freed", human_size(number("bytes")),
                     counted(number("kept"), "commit"), dry_run ? "would stay" : "kept");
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

Status run_tag(const Request& request) {
  const Value result =
      create_tag(request.operands[0], request.operands[1], request.reading, request.context);
  if (request.json) {
    request.console.print_json(result);
  } else {
    request.console.summarize(
        fmt::format("Tagged {} as {}\n", shown(result["snapshot"]), shown(result["tag"])));
  }
  return Status::Success;
}

Status run_prune(const Request& request) {
  const std::string& path = request.operands[0];
  const bool dry_run = request.arguments.has("--dry-run");
  const Value result = prune(path, {request.number("--keep").value_or(0), dry_run}, request.reading,
                             request.context);
  if (request.json) {
    std::vector<Value::Entry> fields(result.entries().begin(), result.entries().end());
    fields.emplace_back("dry_run", Value::boolean(dry_run));
    request.console.print_json(Value::map(std::move(fields)));
  } else if (dry_run) {
    std::string ids;
    for (const Value& id : items_of(result["expired"])) {
      ids += "  " + shown(id) + '\n';
    }
    request.console.print(prune_summary(result, path, true) + ids);
  } else {
    request.console.summarize(prune_summary(result, path, false));
  }
  return Status::Success;
}

}  // namespace zt::cli
