#include <algorithm>

#include "commands/commands.hpp"
#include "zt/stream.hpp"

namespace zt::cli {
namespace {

// The only part, or else the one that is called "data".
std::string default_part(const Tensor& tensor) {
  const auto& parts = tensor.info().parts;
  return parts.size() == 1 ? parts.front().name : "data";
}

bool has_attachment(const Catalog& catalog, const std::string& name) {
  return std::ranges::count(catalog.attachments, name, &Attachment::name) != 0;
}

Tensor find_tensor(const Source& source, const std::string& name) {
  const Catalog& catalog = source.catalog();
  if (!catalog.attachments.empty() && !source.find(name)) {
    throw Error(ErrorKind::NotFound,
                fmt::format("there is no tensor '{}', nor such an attachment", name))
        .in_file(catalog.path);
  }
  return source.tensor(name);
}

}  // namespace

Status run_cat(const Request& request) {
  const auto part = request.arguments.value("--part");
  const auto type = request.arguments.value("--as");
  if (type && *type != "f32") {
    misuse("--as takes only f32, not '{}'", *type);
  }
  if (type && part) {
    misuse("--as gives the whole tensor's values, so it cannot go with --part");
  }

  const std::string& name = request.operands[1];
  Source source =
      type ? request.open_lifted(request.operands[0]) : request.open(request.operands[0]);
  if (type && !source.find(name)) {
    source = request.open(request.operands[0]);  // it may be a side tensor
  }

  const auto print = [&request](ByteSpan bytes) {
    request.console.print({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  if (!source.find(name) && has_attachment(source.catalog(), name)) {
    if (type || part) {
      throw Error(ErrorKind::InvalidInput,
                  fmt::format("'{}' is an attachment, so it has no values and no parts", name));
    }
    stream_attachment(source, name, print);
    return Status::Success;
  }
  const Tensor tensor = find_tensor(source, name);
  if (type) {
    stream_values(source, tensor.name(),
                  [&print](std::span<const float> values) { print(std::as_bytes(values)); });
  } else {
    stream_bytes(source, tensor.name(), part.value_or(default_part(tensor)), print);
  }
  return Status::Success;
}

}  // namespace zt::cli
