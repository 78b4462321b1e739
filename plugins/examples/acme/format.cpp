// The chip's container.
//
//   file    Header | index | the parts of all tensors, in order, each on a multiple of 64
//   index   JSON: {attributes, tensors [{name, shape, layout, attributes, parts}]}
//   part    {name, dtype, type, length}
#include <zt/sdk/cursor.hpp>

#include "acme.hpp"

namespace {

using sdk::Value;

constexpr std::string_view magic = "ACME0001";
constexpr std::uint64_t alignment = 64;

// What the chip's loader reads before the index.
struct Header {
  std::uint64_t layers = 0;
  std::uint64_t checksum = 0xcbf29ce484222325;  // FNV-1a of the parts
  std::uint64_t index_length = 0;
};

std::uint64_t aligned(std::uint64_t offset) {
  return (offset + alignment - 1) / alignment * alignment;
}

// An `as_` call on a value of another kind refuses the file.
sdk::Part read_part(const Value& entry, sdk::Cursor& data) {
  const auto dtype = sdk::parse_dtype(entry["dtype"].as_text("a dtype"));
  if (!dtype) {
    sdk::fail(ZT_ERROR_MALFORMED, "there is no dtype ", entry["dtype"].to_json());
  }
  data.skip(aligned(data.position()) - data.position());
  sdk::Part part{.name = std::string(entry["name"].as_text("a part's name")),
                 .dtype = *dtype,
                 .type = std::string(entry["type"].as_text("a type")),
                 .length = entry["length"].as_unsigned("a length"),
                 .file = data.file(),
                 .offset = data.position()};
  data.skip(part.length);
  return part;
}

sdk::Tensor read_tensor(const Value& entry, sdk::Cursor& data) {
  sdk::Tensor tensor{.name = std::string(entry["name"].as_text("a name")),
                     .layout = std::string(entry["layout"].as_text("a layout")),
                     .attributes = entry["attributes"]};
  for (std::size_t i = 0; i < entry["shape"].size(); ++i) {
    tensor.shape.push_back(entry["shape"].item(i).as_unsigned("a dimension"));
  }
  for (std::size_t i = 0; i < entry["parts"].size(); ++i) {
    tensor.parts.push_back(read_part(entry["parts"].item(i), data));
  }
  return tensor;
}

// It only says where the bytes lie. The host checks names, sizes, bounds and each layout's rules.
void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  if (!input.file) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the folder has no .acme file");
  }
  sdk::Cursor cursor(input.file);
  if (cursor.text(magic.size()) != magic) {
    sdk::fail(ZT_ERROR_MALFORMED, "it is no acme file");
  }
  cursor.skip(offsetof(Header, index_length));
  const auto length = cursor.read<std::uint64_t>();
  job.check_limit(ZT_LIMIT_METADATA_BYTES, length, "the index");
  const Value index = job.parse_json(cursor.text(length));
  const Value entries = index["tensors"];
  if (!entries.is_array() || !index["attributes"].is_map()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the index lacks its tensors or its attributes");
  }
  catalog.describe({.attributes = index["attributes"]});
  for (std::size_t i = 0; i < entries.size(); ++i) {
    catalog.add(read_tensor(entries.item(i), cursor));
  }
}

Value entry_of(const sdk::Tensor& tensor) {
  std::vector<Value> shape;
  shape.reserve(tensor.shape.size());
  for (const std::uint64_t dimension : tensor.shape) {
    shape.push_back(Value::integer(dimension));
  }
  std::vector<Value> parts;
  parts.reserve(tensor.parts.size());
  for (const sdk::Part& part : tensor.parts) {
    parts.push_back(Value::map({{"name", Value::text(part.name)},
                                {"dtype", Value::text(sdk::dtypes.at(part.dtype).name)},
                                {"type", Value::text(part.type)},
                                {"length", Value::integer(part.length)}}));
  }
  return Value::map({{"name", Value::text(tensor.name)},
                     {"shape", Value::array(shape)},
                     {"layout", Value::text(tensor.layout)},
                     {"attributes", tensor.attributes},
                     {"parts", Value::array(parts)}});
}

// Where everything goes. `plan` and `write` each work it out.
struct Contents {
  explicit Contents(const sdk::Model& model) {
    std::vector<Value> entries(model.tensors.size());
    std::ranges::transform(model.tensors, entries.begin(), entry_of);
    index = Value::map({{"attributes", model.attributes}, {"tensors", Value::array(entries)}})
                .to_json();
    length = magic.size() + sizeof(Header) + index.size();
    for (std::size_t tensor = 0; tensor < model.tensors.size(); ++tensor) {
      for (std::size_t part = 0; part < model.tensors[tensor].parts.size(); ++part) {
        parts.push_back({tensor, part});
        offsets.push_back(aligned(length));
        length = offsets.back() + model.tensors[tensor].parts[part].length;
      }
    }
  }

  std::string index;
  std::vector<sdk::StreamItem> parts;
  std::vector<std::uint64_t> offsets;
  std::uint64_t length = 0;
};

// Without a checksum, this would place every part and there would be no `write`.
void plan(const sdk::Job& /*job*/, const sdk::Model& model, const sdk::Output& output) {
  const Contents contents(model);
  const std::size_t file =
      output.add_file(output.name().empty() ? "model.acme" : output.name(), contents.length);
  output.place_bytes(file, magic.size() + sizeof(Header), sdk::as_bytes(contents.index));
}

// One pass over the weights, and then the header.
void write(const sdk::Job& /*job*/, const sdk::Model& model, const sdk::Output& output) {
  const Contents contents(model);
  Header header{.layers = sdk::number_or(model.source().hyperparameters()["n_layers"], 0),
                .index_length = contents.index.size()};
  output.stream(contents.parts, true, [&](std::size_t part, std::uint64_t at, sdk::Bytes bytes) {
    for (const std::byte byte : bytes) {
      header.checksum = (header.checksum ^ std::to_integer<unsigned>(byte)) * 0x100000001b3;
    }
    output.write_bytes(0, contents.offsets[part] + at, bytes);
  });
  output.write_bytes(0, 0, sdk::as_bytes(magic));
  output.write_bytes(0, magic.size(), std::as_bytes(std::span(&header, 1)));
}

}  // namespace

void add_format(sdk::Plugin& plugin) {
  plugin.add(
      sdk::Provider{.name = "acme", .extensions = {".acme"}, .magics = {{magic}}, .open = open});
  // The host carries what `holds` leaves out, such as the types of numbers, in one attribute.
  plugin.add(sdk::Sink{
      .name = "acme",
      .extensions = {".acme"},
      .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_KEY_ORDER | ZT_HOLDS_TENSOR_ORDER | ZT_HOLDS_PARTS,
      .plan = plan,
      .write = write});
}
