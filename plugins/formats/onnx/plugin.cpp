// An ONNX model's weights and metadata. Its graph is left out, as a loss.
#include "zt/sdk/plugin.hpp"

#include <algorithm>

#include "common/single_file.hpp"
#include "onnx/graph.hpp"

namespace zt::onnx {
namespace {

enum ModelField : std::uint32_t { IrVersion = 1, Graph = 7, MetadataEntry = 14 };

// The attributes that a model's first fields become, by number.
constexpr auto field_names = std::to_array<std::string_view>(
    {"", "onnx.ir_version", "onnx.producer_name", "onnx.producer_version", "onnx.domain",
     "onnx.model_version", "onnx.doc_string"});

void add_attribute(Wire& wire, const Field& field, sdk::Value::Entries& attributes) {
  if (field.number == MetadataEntry) {
    const auto [key, value] = wire.entry(field);
    attributes.emplace_back(key, sdk::Value::text(value));
  } else if (field.number < field_names.size() && !field.bytes.empty()) {
    attributes.emplace_back(field_names[field.number],
                            field.type == WireType::Varint
                                ? sdk::Value::integer(static_cast<std::int64_t>(field.value))
                                : sdk::Value::text(wire.text(field)));
  }
  wire.job().check_limit(ZT_LIMIT_KEYS, attributes.size(), "the model's metadata");
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  Wire wire(job, common::file_of(input));
  ExternalData external{input.folder};
  sdk::Value::Entries attributes;
  GraphReader graph(wire, external, catalog);
  bool has_graph = false;
  for (Range model{0, input.file.length()}; const auto field = wire.next(model);) {
    if (field->number == Graph) {
      graph.read(Wire::body(*field));
      has_graph = true;
    } else {
      add_attribute(wire, *field, attributes);
    }
  }
  if (!has_graph) {
    sdk::fail(ZT_ERROR_MALFORMED, "it has no graph: it is cut short, damaged or no ONNX model");
  }
  graph.finish();
  sdk::Checkpoint checkpoint{.attributes = sdk::Value::map(attributes), .files = {input.file}};
  for (const auto& [name, file] : external.files) {
    if (file) {
      checkpoint.kind = ZT_SOURCE_SHARDED;
      checkpoint.files.push_back(file);
    }
  }
  catalog.describe(checkpoint);
}

// There is no magic, but writers put fields in order: a small IR version, and soon the graph.
bool probe(const sdk::Job& job, const sdk::Input& input) {
  constexpr std::uint64_t implausible_version = 100;
  if (!input.file) {
    return false;
  }
  Wire wire(job, input.file);
  Range model{0, input.file.length()};
  std::optional<Field> field = wire.next(model);
  if (!field || field->number != IrVersion || field->value == 0 ||
      field->value >= implausible_version) {
    return false;
  }
  for (std::size_t i = 0; i < Graph && field && field->number != Graph; ++i) {
    field = wire.next(model);
  }
  return field && field->number == Graph && field->type == WireType::Delimited;
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Provider{.name = "onnx", .extensions = {".onnx"}, .probe = probe, .open = open});
}

}  // namespace
}  // namespace zt::onnx

ZT_PLUGIN("onnx", ZT_VERSION, zt::onnx::describe)
