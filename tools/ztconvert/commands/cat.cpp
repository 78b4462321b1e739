#include "commands/commands.hpp"
#include "zt/stream.hpp"

namespace zt::cli {
namespace {

// The only part, or else the one that is called "data".
std::string default_part(const Tensor& tensor) {
  const auto& parts = tensor.info().parts;
  return parts.size() == 1 ? parts.front().name : "data";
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

  Source source =
      type ? request.open_lifted(request.operands[0]) : request.open(request.operands[0]);
  if (type && !source.find(request.operands[1])) {
    source = request.open(request.operands[0]);  // it may be a side tensor
  }
  const Tensor tensor = source.tensor(request.operands[1]);
  const auto print = [&request](ByteSpan bytes) {
    request.console.print({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  if (type) {
    stream_values(source, tensor.name(),
                  [&print](std::span<const float> values) { print(std::as_bytes(values)); });
  } else {
    stream_bytes(source, tensor.name(), part.value_or(default_part(tensor)), print);
  }
  return Status::Success;
}

}  // namespace zt::cli
