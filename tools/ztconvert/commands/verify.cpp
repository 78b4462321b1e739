// The commands that read digests: verify and id.
#include "zt/verify.hpp"

#include "commands/commands.hpp"

namespace zt::cli {

Status run_verify(const Request& request) {
  const Source source = request.open(request.operands[0]);
  const std::string& path = source.catalog().path;
  const auto report =
      verify(source, {.deep = request.arguments.has("--deep"),
                      .canonical = request.arguments.has("--canonical"),
                      .require_digests = request.arguments.has("--require-digests")});
  if (request.json) {
    request.console.print_json(
        Value::map({{"checked", Value::integer(report.checked)},
                    {"without_digest", Value::integer(report.without_digest)},
                    {"unchecked", Value::integer(report.unchecked)},
                    {"notes", array_of(report.notes, printable)}}));
    return Status::Success;
  }
  std::string text = fmt::format(
      "{}: {}: {} checked, {} without a digest, {} could not be checked\n", printable(path),
      report.checked == 0                             ? "nothing was verified"
      : report.without_digest + report.unchecked == 0 ? "ok"
                                                      : "ok in part",
      counted(report.checked, "part"), report.without_digest, report.unchecked);
  for (const std::string& note : report.notes) {
    text += "  " + printable(note) + '\n';
  }
  request.console.summarize(text);
  return Status::Success;
}

Status run_id(const Request& request) {
  const std::string digest = content_digest(request.open(request.operands[0]));
  if (request.json) {
    request.console.print_json(Value::map({{"id", digest}}));
  } else {
    request.console.print(digest + '\n');
  }
  return Status::Success;
}

}  // namespace zt::cli
