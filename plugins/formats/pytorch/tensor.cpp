#include "pytorch/tensor.hpp"

#include <algorithm>

#include "pytorch/dtypes.hpp"
#include "pytorch/signs.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::pytorch {
namespace {

constexpr std::size_t dtype_position = 6;

std::optional<TensorCall> match_bare(std::string_view function, const Node& arguments) {
  if (function == "torch._utils._rebuild_tensor" || function == "torch._utils._rebuild_tensor_v2") {
    return TensorCall{arguments.as_sequence(4, "a tensor's arguments")};
  }
  if (function == "torch._utils._rebuild_tensor_v3") {
    return TensorCall{arguments.as_sequence(dtype_position + 1, "a tensor's arguments"), true};
  }
  return std::nullopt;
}

// Each takes the tensor as its first argument. The last is how one on a TPU is saved.
constexpr auto wrappers = std::to_array<std::string_view>(
    {"torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state",
     "torch.nn.parameter.Parameter", "torch._utils._rebuild_device_tensor_from_cpu_tensor"});

// A subclass may give its bytes any meaning, so only these count as tensors.
bool is_plain_class(std::string_view name) {
  return name == "torch.Tensor" || name == "torch.nn.parameter.Parameter";
}

std::optional<TensorCall> match_data(const Node& node) {
  // __setstate__ could give the tensor other elements.
  if (node.kind != Kind::Call || node.state != nullptr) {
    return std::nullopt;
  }
  if (node.callee() != "torch._tensor._rebuild_from_type_v2") {
    return match_bare(node.callee(), *node.items[1]);
  }
  // (function, class, arguments, state)
  const auto fields = node.items[1]->as_sequence(4, "a tensor's arguments");
  auto call = match_bare(is_plain_class(fields[1]->text) ? fields[0]->text : "", *fields[2]);
  if (call) {
    call->state = fields[3];
  }
  return call;
}

common::Extents extents_of(const sdk::Job& job, const Node& node, std::string_view what) {
  job.check_limit(ZT_LIMIT_RANK, node.items.size(), "its rank");
  common::Extents extents;
  for (const Node* item : node.as_sequence(0, what)) {
    extents.push_back(item->as_count(sdk::concat("a number in ", what)));
  }
  return extents;
}

// Null unless the tensor has notes on how to read its elements.
const Node* notes_of(const TensorCall& call) {
  const std::size_t position = dtype_position + (call.has_dtype ? 1 : 0);
  const bool noted = position < call.arguments.size() && !call.arguments[position]->items.empty();
  return noted ? call.arguments[position] : nullptr;
}

// A product that overflows is past the end of any storage.
std::uint64_t in_bytes(std::uint64_t count, const common::ElementType& type) {
  return sdk::checked_mul(count, type.width()).value_or(UINT64_MAX);
}

sdk::Part part_of(const sdk::Job& job, const SavedFile& saved, const TensorCall& call,
                  const common::ElementType& type, const common::Extents& shape) {
  const StorageId id(*call.arguments[0]);
  const auto storage = saved.storages.find(id.key);
  if (storage == saved.storages.end()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the file lacks its storage '", id.key, "'");
  }
  common::Extents strides = extents_of(job, *call.arguments[3], "its strides");
  if (strides.size() != shape.size()) {
    fail_pickle("it has ", shape.size(), " dimensions and ", strides.size(), " strides");
  }
  for (std::uint64_t& stride : strides) {
    stride = in_bytes(stride, type);
  }
  const common::StoredBytes bytes =
      storage->second.after(in_bytes(id.first, type))
          .after(in_bytes(call.arguments[1]->as_count("its offset"), type));
  return common::array_part({bytes, type, shape, std::move(strides), saved.big_endian});
}

}  // namespace

std::optional<TensorCall> match_tensor(const Node& node) {
  if (std::ranges::count(wrappers, node.callee()) == 0 || node.state != nullptr) {
    return match_data(node);
  }
  const bool has_state = node.callee().ends_with("_with_state");
  // (tensor, requires_grad, hooks, state)
  const auto fields = node.items[1]->as_sequence(has_state ? 4 : 1, "a Parameter's arguments");
  std::optional<TensorCall> call = match_data(*fields[0]);
  if (call && has_state) {
    call->state = fields[3];
  }
  return call;
}

sdk::Tensor make_tensor(const sdk::Job& job, const SavedFile& saved, std::string name,
                        const TensorCall& call) {
  sdk::Tensor tensor{.name = std::move(name),
                     .shape = extents_of(job, *call.arguments[2], "its shape")};
  const common::ElementType* type = call.has_dtype
                                        ? find_dtype(call.arguments[dtype_position]->text)
                                        : &storage_type(StorageId(*call.arguments[0]).class_name);
  if (type == nullptr) {
    tensor.native_type = call.arguments[dtype_position]->text.substr(0, 200);
    tensor.unreadable = sdk::concat("its type ", tensor.native_type, " is unknown");
    return tensor;
  }
  tensor.native_type = type->name;
  sdk::Part part = part_of(job, saved, call, *type, tensor.shape);
  if (const Node* notes = notes_of(call); notes != nullptr && !apply_signs(*notes, *type, part)) {
    tensor.unreadable = "it has notes on its elements that only PyTorch can apply; save a clone()";
    return tensor;
  }
  tensor.parts = {std::move(part)};
  if (type->logical == pair_type) {
    tensor.shape.resize(std::max<std::size_t>(tensor.shape.size(), 1), 1);
    tensor.shape.back() *= 2;
  }
  return tensor;
}

}  // namespace zt::pytorch
