#include "commands/commands.hpp"
#include "zt/analysis.hpp"

namespace zt::cli {
namespace {

struct Totals {
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
};

Totals totals_of(const Catalog& catalog) {
  Totals totals;
  for (const TensorInfo& tensor : catalog.tensors) {
    std::uint64_t elements = 1;
    for (const std::uint64_t extent : tensor.shape) {
      elements *= extent;
    }
    totals.elements += elements;
    totals.bytes += decoded_size(tensor);
  }
  return totals;
}

// As --set spells it.
std::string type_name(const Value& value) {
  const Value::Kind items = value.item_kind();
  if (!value.is_array() || items == Value::Kind::Null) {
    return std::string(to_string(value.kind()));
  }
  return std::string(to_string(items)) + "[]";
}

Value describe(const Source& source) {
  const Catalog& catalog = source.catalog();
  const Totals totals = totals_of(catalog);
  std::vector<Value::Entry> types;
  for (const auto& [key, value] : catalog.attributes.entries()) {
    types.emplace_back(key, type_name(value));
  }
  return Value::map(
      {{"format", catalog.format},
       {"kind", to_string(catalog.kind)},
       {"root", text_or_null(catalog.root)},
       {"index", text_or_null(catalog.index)},
       {"files", array_of(catalog.files, [](const auto& f) { return f->path(); })},
       {"tensors", Value::integer(catalog.tensors.size())},
       {"elements", Value::integer(totals.elements)},
       {"tensor_bytes", Value::integer(totals.bytes)},
       {"attachments", describe_attachments(catalog)},
       {"other_files", array_of(catalog.other_files, [](const OtherFile& f) { return f.name; })},
       {"losses", describe_losses(catalog.losses)},
       {"hyperparameters", hyperparameters(source)},
       {"attributes", catalog.attributes},
       {"attribute_types", Value::map(std::move(types))}});
}

std::string section(std::string_view title, const std::string& lines) {
  return lines.empty() ? lines : fmt::format("\n{}:\n{}", title, lines);
}

std::string overview(const Source& source) {
  const Catalog& catalog = source.catalog();
  Table files("<>");
  for (const auto& file : catalog.files) {
    files.add({printable(file->path()), human_size(file->size())});
  }
  Table attachments("<>");
  for (const auto& [name, location] : catalog.attachments) {
    attachments.add({printable(name), human_size(location.length)});
  }
  Table others("<<");
  for (const OtherFile& file : catalog.other_files) {
    others.add({printable(file.name), printable(file.remark)});
  }
  Table named("<<");
  const Value found = hyperparameters(source);
  for (const auto& [name, value] : found.entries()) {
    named.add({shown(name), abridged(value)});
  }
  Table attributes("<<<");
  for (const auto& [key, value] : catalog.attributes.entries()) {
    attributes.add({shown(key), type_name(value), abridged(value)});
  }
  const Totals totals = totals_of(catalog);
  return fmt::format("Format:  {} ({})\nTensors: {} ({}, {})\n", printable(catalog.format),
                     to_string(catalog.kind), catalog.tensors.size(),
                     counted(totals.elements, "element"), human_size(totals.bytes)) +
         section("Files", files.text("  ")) + section("Attachments", attachments.text("  ")) +
         section("Other files", others.text("  ")) +
         section("Converting loses", list_losses(catalog.losses)) +
         section("Hyperparameters", named.text("  ")) +
         section("Attributes", attributes.text("  "));
}

// Text is for a script to save, so only a terminal gets it escaped and with a line end.
void print_key(const Request& request, const Source& source, const std::string& key) {
  const Value* value = source.catalog().attributes.find(key);
  if (value == nullptr) {
    throw Error(ErrorKind::NotFound, fmt::format("there is no key '{}'", key))
        .in_file(source.catalog().path);
  }
  if (request.json || !value->is_text()) {
    request.console.print_json(*value);
  } else {
    request.console.print_text(value->as_text().value_or(""));
  }
}

}  // namespace

Status run_info(const Request& request) {
  const Source source = request.open(request.operands[0]);
  if (const auto key = request.arguments.value("--key")) {
    print_key(request, source, *key);
  } else if (request.json) {
    request.console.print_json(describe(source));
  } else {
    request.console.print(overview(source));
  }
  return Status::Success;
}

}  // namespace zt::cli
