#include <set>

#include "commands/commands.hpp"

namespace zt::cli {
namespace {

constexpr std::size_t most_names_shown = 40;

Value describe(const ConvertReport& report, const Request& request) {
  const auto sized = [](const char* field) {
    return [field](const WrittenFile& file) {
      return Value::map({{field, file.path}, {"bytes", Value::integer(file.size)}});
    };
  };
  return Value::map({{"format", report.format},
                     {"dry_run", Value::boolean(request.writing.dry_run)},
                     {"tensors", Value::integer(report.tensors)},
                     {"tensor_bytes", Value::integer(report.tensor_bytes)},
                     {"files", array_of(report.files, sized("path"))},
                     {"attachments", array_of(report.attachments, sized("name"))},
                     {"losses", describe_losses(report.losses)},
                     {"removed", array_of(report.removed, std::identity())},
                     {"warnings", array_of(request.console.warnings(), printable)}});
}

std::string headline(const ConvertReport& report, std::string_view target) {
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

template <class Item, class Name>
std::string name_line(std::string_view title, const std::vector<Item>& items, const Name& name) {
  std::string names;
  for (std::size_t i = 0; i < std::min(items.size(), most_names_shown); ++i) {
    names += (i == 0 ? "" : ", ") + printable(std::invoke(name, items[i]));
  }
  if (items.size() > most_names_shown) {
    names += fmt::format(" and {} more", items.size() - most_names_shown);
  }
  return items.empty() ? "" : fmt::format("  {}: {}\n", title, names);
}

std::string summary(const ConvertReport& report, std::string_view target) {
  return "Wrote " + headline(report, target) +
         name_line("With", report.attachments, &WrittenFile::path) +
         name_line("Left behind", report.losses, &Loss::what) +
         name_line("Removed", report.removed, std::identity());
}

std::string sizes(std::span<const WrittenFile> files) {
  Table table("<>");
  for (const WrittenFile& file : files) {
    table.add({printable(file.path), counted(file.size, "byte")});
  }
  return table.text("  ");
}

std::string plan(const ConvertReport& report, std::string_view target) {
  std::string removed;
  for (const std::string& path : report.removed) {
    removed += "  " + printable(path) + '\n';
  }
  return "Would write " + headline(report, target) + sizes(report.files) +
         (report.attachments.empty() ? "" : "Attachments:\n" + sizes(report.attachments)) +
         (removed.empty() ? "" : "Would remove:\n" + removed) +
         (report.losses.empty() ? "Nothing would be lost.\n"
                                : "Would lose:\n" + list_losses(report.losses));
}

}  // namespace

Status write_output(const Request& request, const Source& source) {
  const std::string& target = request.operands.back();
  const ConvertReport report = convert(source, target, request.writing);
  if (request.json) {
    request.console.print_json(describe(report, request));
  } else if (request.writing.dry_run) {
    request.console.print(plan(report, target));
  } else {
    request.console.summarize(summary(report, target));
  }
  return Status::Success;
}

// Any file of a set opens all of it, so the others need not be opened again. A .zt root is the
// exception: one of its files may be a model of its own.
Status run_convert(const Request& request) {
  std::vector<Source> inputs;
  std::set<std::string, std::less<>> covered;
  for (const std::string& path : std::span(request.operands).first(request.operands.size() - 1)) {
    if (covered.contains(path)) {
      continue;
    }
    const Source& input = inputs.emplace_back(request.open_unedited(path));
    if (input.catalog().files.size() > 1 && input.manifest() == nullptr) {
      for (const auto& file : input.catalog().files) {
        covered.insert(file->path());
      }
    }
  }
  const Source source = transform_for(Source::merge(inputs), request.transforms,
                                      request.operands.back(), request.writing);
  inputs.clear();
  return write_output(request, source);
}

}  // namespace zt::cli
