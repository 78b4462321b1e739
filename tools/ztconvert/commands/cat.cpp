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

// Lifted, unless the tensor is one that lifting takes away, or one that does not need it.
Source open_for_values(const Request& request, const std::string& name) {
  const Source input = request.open_unedited(request.operands[0]);
  Transforms lifting = request.transforms;
  lifting.lift = true;
  try {
    if (Source lifted = transform(input, lifting); lifted.find(name)) {
      return lifted;
    }
  } catch (const Error& error) {
    const std::optional<Tensor> stored = input.find(name);
    if (error.kind() == ErrorKind::Cancelled || !stored || !cannot_be_codes(stored->info())) {
      throw;
    }
  }
  return transform(input, request.transforms);
}

}  // namespace

// bitsandbytes may label its codes as a column of floats.
bool cannot_be_codes(const TensorInfo& tensor) {
  constexpr DType floats[] = {DType::F16, DType::BF16, DType::F32, DType::F64};
  return tensor.layout == "dense" && !tensor.parts.empty() &&
         std::ranges::count(floats, tensor.parts[0].dtype) != 0 &&
         (tensor.shape.size() != 2 || tensor.shape[1] != 1);
}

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
  const Source source = type ? open_for_values(request, name) : request.open(request.operands[0]);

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
