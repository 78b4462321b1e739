#include <set>

#include "commands/commands.hpp"
#include "commands/in_place.hpp"
#include "commands/tied_names.hpp"

namespace zt::cli {
namespace {

constexpr std::size_t most_names_shown = 40;

// The warnings of a run with several recipes are not any one's.
Value describe(const ConvertReport& report, const Request& request, std::string_view recipe = {}) {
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
                     recipe.empty()
                         ? Value::Entry("warnings", array_of(request.console.warnings(), printable))
                         : Value::Entry("recipe", recipe)});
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

void show(const Request& request, const ConvertReport& report, std::string_view target) {
  if (request.writing.dry_run) {
    request.console.print(plan(report, target));
  } else {
    request.console.summarize(summary(report, target));
  }
}

Status print_report(const Request& request, const ConvertReport& report) {
  if (request.json) {
    request.console.print_json(describe(report, request));
  } else {
    show(request, report, request.operands.back());
  }
  return Status::Success;
}

// A layout's id has a '/', which would make a folder.
std::string target_of(std::string pattern, std::string_view recipe) {
  recipe = recipe.substr(0, recipe.find('/'));
  for (std::size_t at = 0; (at = pattern.find("{}", at)) != std::string::npos;
       at += recipe.size()) {
    pattern.replace(at, 2, recipe);
  }
  return pattern;
}

// All are planned before any is written, so that one refusal stops them all.
Status write_each(const Request& request, const Source& input) {
  std::vector<std::string> targets;
  targets.reserve(request.recipes.size());
  for (const ProfileChoice& recipe : request.recipes) {
    targets.push_back(target_of(request.operands.back(), recipe.name));
  }
  std::vector<Plan> plans;
  std::vector<ConvertReport> reports;
  for (const Source& source :
       transform_each(input, request.transforms, request.recipes, targets[0], request.writing)) {
    reports.push_back(plans.emplace_back(source, targets[plans.size()], request.writing).report());
  }
  if (!request.writing.dry_run) {
    reports = Plan::publish_all(plans);
  }
  std::vector<Value> outputs;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    if (request.json) {
      outputs.push_back(describe(reports[i], request, request.recipes[i].name));
    } else {
      show(request, reports[i], targets[i]);
    }
  }
  if (request.json) {
    request.console.print_json(
        Value::map({{"outputs", Value::array(std::move(outputs))},
                    {"warnings", array_of(request.console.warnings(), printable)}}));
  }
  return Status::Success;
}

}  // namespace

Status write_output(const Request& request, const Source& source) {
  warn_of_tied_names(source);
  return print_report(request, convert(source, request.operands.back(), request.writing));
}

// Any file of a set opens all of it, so the others need not be opened again. A .zt root is the
// exception: one of its files may be a model of its own.
Source open_inputs(const Request& request) {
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
  return Source::merge(inputs);
}

Value describe_report(const ConvertReport& report, const Request& request) {
  return describe(report, request);
}

Status run_convert(const Request& request) {
  if (request.writing.in_place) {
    return print_report(request, edit_in_place(request));
  }
  if (!request.recipes.empty()) {
    return write_each(request, open_inputs(request));
  }
  const Source source = transform_for(open_inputs(request), request.transforms,
                                      request.operands.back(), request.writing);
  return write_output(request, source);
}

}  // namespace zt::cli
