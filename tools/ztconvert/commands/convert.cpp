#include "commands/commands.hpp"

namespace zt::cli {
namespace {

Value describe(const ConvertReport& report, const Catalog& catalog, bool dry_run) {
  const auto describe_file = [](const WrittenFile& file) {
    return Value::map({{"path", file.path}, {"bytes", Value::integer(file.size)}});
  };
  return Value::map({{"format", report.format},
                     {"dry_run", Value::boolean(dry_run)},
                     {"tensors", Value::integer(report.tensors)},
                     {"tensor_bytes", Value::integer(report.tensor_bytes)},
                     {"files", array_of(report.files, describe_file)},
                     {"attachments", describe_attachments(catalog)},
                     {"losses", describe_losses(report.losses)}});
}

std::string summary(const ConvertReport& report, std::string_view target) {
  std::uint64_t size = 0;
  for (const WrittenFile& file : report.files) {
    size += file.size;
  }
  const std::size_t files = report.files.size();
  const std::string_view root = files == 0 || target.ends_with('/') ? target : report.files[0].path;
  return fmt::format("{} ({}): {}, {}{}\n", printable(root), printable(report.format),
                     counted(report.tensors, "tensor"),
                     human_size(size == 0 ? report.tensor_bytes : size),
                     files > 1 ? " in " + counted(files, "file") : "");
}

std::string plan(const ConvertReport& report, const Catalog& catalog) {
  Table files("<>");
  for (const WrittenFile& file : report.files) {
    files.add({printable(file.path), counted(file.size, "byte")});
  }
  Table attachments("<>");
  for (const Attachment& attachment : catalog.attachments) {
    attachments.add({printable(attachment.name), counted(attachment.location.length, "byte")});
  }
  return files.text("  ") + (attachments.empty() ? "" : "Attachments:\n" + attachments.text("  ")) +
         (report.losses.empty() ? "Nothing would be lost.\n"
                                : "Would lose:\n" + list_losses(report.losses));
}

}  // namespace

Status write_output(const Request& request, const Source& source) {
  const std::string& target = request.operands.back();
  const ConvertReport report = convert(source, target, request.writing);
  if (request.json) {
    request.console.print_json(describe(report, source.catalog(), request.writing.dry_run));
  } else if (request.writing.dry_run) {
    request.console.print("Would write " + summary(report, target) +
                          plan(report, source.catalog()));
  } else {
    request.console.summarize("Wrote " + summary(report, target));
  }
  return Status::Success;
}

Status run_convert(const Request& request) {
  std::vector<Source> inputs;
  for (const std::string& path : std::span(request.operands).first(request.operands.size() - 1)) {
    inputs.push_back(request.open_unedited(path));
  }
  const Source source = transform(Source::merge(inputs), request.transforms);
  inputs.clear();
  return write_output(request, source);
}

}  // namespace zt::cli
