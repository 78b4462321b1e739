#include <algorithm>

#include "commands/commands.hpp"

namespace zt::cli {
namespace {

// Files are named from the root's folder, so that a manifest is the same wherever the model lies.
class FileNames {
 public:
  explicit FileNames(const Catalog& catalog)
      : folder_(catalog.kind == SourceKind::Repository
                    ? catalog.root + (catalog.root.ends_with('/') ? "" : "/")
                    : catalog.root.substr(0, catalog.root.rfind('/') + 1)) {}

  std::string_view operator()(std::string_view path) const {
    return path.starts_with(folder_) ? path.substr(folder_.size()) : path;
  }

 private:
  std::string folder_;
};

Value describe_part(const PartInfo& part, const FileNames& name_of) {
  const Location& place = part.location;
  return Value::map({{"name", part.name},
                     {"dtype", to_string(part.dtype)},
                     {"type", text_or_null(part.type)},
                     {"bytes", Value::integer(part.length)},
                     {"file", place.store ? Value(name_of(place.store->path())) : Value()},
                     {"offset", place.store ? Value::integer(place.offset) : Value()},
                     {"stored_bytes", place.store ? Value::integer(place.length) : Value()},
                     {"encoding", text_or_null(part.encoding)},
                     {"digest", text_or_null(part.digest)}});
}

Value describe_tensor(const TensorInfo& tensor, const FileNames& name_of) {
  std::vector<std::uint64_t> native_shape = tensor.shape;
  if (tensor.native_reversed) {
    std::ranges::reverse(native_shape);
  }
  const auto integer = [](std::uint64_t extent) { return Value::integer(extent); };
  const auto part = [&](const PartInfo& info) { return describe_part(info, name_of); };
  return Value::map({{"name", tensor.name},
                     {"shape", array_of(tensor.shape, integer)},
                     {"layout", tensor.layout},
                     {"parts", array_of(tensor.parts, part)},
                     {"attributes", tensor.attributes.is_null() ? Value::map() : tensor.attributes},
                     {"native_type", text_or_null(tensor.native_type)},
                     {"native_shape", array_of(native_shape, integer)},
                     {"unreadable", text_or_null(tensor.unreadable)}});
}

Value manifest(const Source& source) {
  const Catalog& catalog = source.catalog();
  const FileNames name_of(catalog);
  const auto file = [&](const auto& store) { return name_of(store->path()); };
  const auto tensor = [&](const Tensor& each) { return describe_tensor(each.info(), name_of); };
  return Value::map({{"format", catalog.format},
                     {"files", array_of(catalog.files, file)},
                     {"tensors", array_of(source.tensors(), tensor)}});
}

std::string shape_text(std::span<const std::uint64_t> shape) {
  std::string text = "[";
  for (const std::uint64_t extent : shape) {
    text.append(text.size() == 1 ? "" : ", ").append(std::to_string(extent));
  }
  return text + ']';
}

std::string type_text(const TensorInfo& tensor) {
  if (tensor.layout != "dense" || tensor.parts.empty()) {
    return printable(tensor.layout);
  }
  const PartInfo& part = tensor.parts.front();
  return printable(part.type.empty() ? to_string(part.dtype) : part.type);
}

std::string remarks(const TensorInfo& tensor) {
  if (!tensor.unreadable.empty()) {
    return "unreadable: " + printable(tensor.unreadable);
  }
  std::string text;
  for (const PartInfo& part : tensor.parts) {
    if (tensor.parts.size() > 1) {
      text += part.name + ' ';
    }
    if (!part.encoding.empty()) {
      text += '(' + part.encoding + ") ";
    }
  }
  return printable(text);
}

std::string listing(const Source& source) {
  Table table("<<<><");
  for (const Tensor& tensor : source.tensors()) {
    const TensorInfo& info = tensor.info();
    table.add({printable(info.name), shape_text(info.shape), type_text(info),
               human_size(decoded_size(info)), remarks(info)});
  }
  return table.text();
}

}  // namespace

Status run_ls(const Request& request) {
  const Source source = request.open(request.operands[0]);
  if (request.json) {
    request.console.print_json(manifest(source));
  } else {
    request.console.print(listing(source));
  }
  return Status::Success;
}

}  // namespace zt::cli
