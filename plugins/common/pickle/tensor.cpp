// The calls with which a pickle rebuilds a dense PyTorch tensor.
#include <algorithm>

#include "common/pickle/dtypes.hpp"
#include "common/pickle/rebuilders.hpp"
#include "common/pickle/signs.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::pickle {
namespace {

using Sort = Object::Sort;

// (storage, offset, shape, strides, requires_grad, hooks, [dtype], [notes])
constexpr std::size_t dtype_position = 6;

constexpr auto other_constants = std::to_array<std::string_view>(
    {"torch.qint8", "torch.quint8", "torch.qint32", "torch.quint4x2", "torch.quint2x4",
     "torch.per_tensor_affine", "torch.per_tensor_symmetric", "torch.per_channel_affine",
     "torch.per_channel_symmetric", "torch.per_channel_affine_float_qparams"});

// A product that overflows is past the end of any storage.
std::uint64_t in_bytes(std::uint64_t count, const common::ElementType& type) {
  return sdk::checked_mul(count, type.width()).value_or(UINT64_MAX);
}

Storage find_storage(const SavedFile& saved, const Node& persistent) {
  const StorageId id(persistent);
  const auto found = saved.storages.find(id.key);
  if (found == saved.storages.end()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the file lacks its storage '", id.key, "'");
  }
  const auto& [type, class_name] = storage_class(id.class_name);
  return {found->second.after(in_bytes(id.first, type)), class_name, type, saved.big_endian};
}

sdk::Tensor make_tensor(Interpreter& interpreter, Nodes arguments, bool has_dtype) {
  const Storage storage = storage_of(interpreter, *arguments[0]);
  const common::ElementType* type =
      has_dtype ? find_dtype(arguments[dtype_position]->text) : &storage.type;
  if (type == nullptr) {
    const std::string name(arguments[dtype_position]->text.substr(0, 200));
    return {.shape = interpreter.extents_of(*arguments[2], "its shape"),
            .native_type = name,
            .unreadable = sdk::concat("its type ", name, " is unknown")};
  }
  sdk::Tensor tensor = tensor_of(view_of(interpreter, storage, *type, arguments.subspan(1)));
  const std::size_t notes = dtype_position + (has_dtype ? 1 : 0);
  if (notes < arguments.size() && !arguments[notes]->items.empty() &&
      !apply_signs(*arguments[notes], *type, tensor.parts[0])) {
    tensor.parts.clear();
    tensor.unreadable = "it has notes on its elements that only PyTorch can apply; save a clone()";
  }
  return tensor;
}

Object dense(Interpreter& interpreter, const Node& arguments, bool has_dtype) {
  const Nodes given =
      arguments.as_sequence(has_dtype ? dtype_position + 1 : 4, "a tensor's arguments");
  return {.sort = Sort::Tensor, .make_tensor = [&, given, has_dtype] {
            return make_tensor(interpreter, given, has_dtype);
          }};
}

// Nothing if the node is no tensor at all.
Rebuilt inner_tensor(Interpreter& interpreter, const Node& node) {
  Object inner = interpreter.interpret(node);
  return inner.sort == Sort::Tensor || inner.sort == Sort::LostTensor ? Rebuilt(std::move(inner))
                                                                      : std::nullopt;
}

}  // namespace

Storage storage_of(Interpreter& interpreter, const Node& node) {
  const Call call(interpreter, node);
  if (call.name != "torch.storage._load_from_bytes") {
    return find_storage(interpreter.saved(), node);
  }
  // Outside torch.save, a storage is pickled as a whole file in the older form.
  const std::optional<common::StoredBytes> bytes = interpreter.bytes_of(*call.at_least(1)[0]);
  if (!bytes) {
    fail_pickle("a storage has no bytes");
  }
  const SavedFile inner = read_plain_form(interpreter.job(), *bytes);
  Storage storage = find_storage(inner, *inner.pickle->root);
  interpreter.spend(bytes->length - storage.bytes.length);
  return storage;
}

common::StoredArray view_of(Interpreter& interpreter, const Storage& storage,
                            const common::ElementType& type, Nodes view) {
  common::StoredArray array{storage.bytes.after(in_bytes(view[0]->as_count("its offset"), type)),
                            type, interpreter.extents_of(*view[1], "its shape"),
                            interpreter.extents_of(*view[2], "its strides"), storage.big_endian};
  if (array.strides.size() != array.shape.size()) {
    fail_pickle("it has ", array.shape.size(), " dimensions and ", array.strides.size(),
                " strides");
  }
  for (std::uint64_t& stride : array.strides) {
    stride = in_bytes(stride, type);
  }
  return array;
}

sdk::Tensor tensor_of(common::StoredArray array) {
  sdk::Tensor tensor{.shape = array.shape, .native_type = std::string(array.type.name)};
  if (array.type.logical == pair_type) {
    tensor.shape.resize(std::max<std::size_t>(tensor.shape.size(), 1), 1);
    tensor.shape.back() *= 2;
  }
  tensor.parts = {common::array_part(std::move(array))};
  return tensor;
}

Object torch_constant(const Node& global) {
  return find_dtype(global.text) != nullptr || std::ranges::count(other_constants, global.text) != 0
             ? scalar(sdk::Value::text(global.text))
             : unknown(global.text);
}

Object tensor_outside_pickle(const SavedFile& saved, const Node& persistent) {
  const auto found = saved.tensors.find(std::string(persistent.items[0]->text));
  if (found == saved.tensors.end()) {
    return unknown("storage outside a tensor");
  }
  return {.sort = Sort::Tensor,
          .make_tensor = [&array = found->second] { return tensor_of(array); }};
}

// __setstate__ could give a tensor other elements, so those below that have a state are not read.

Rebuilt tensor_v2(const Call& call) {
  return call.node.state == nullptr ? Rebuilt(dense(call.interpreter, *call.node.items[1], false))
                                    : std::nullopt;
}

Rebuilt tensor_v3(const Call& call) {
  return call.node.state == nullptr ? Rebuilt(dense(call.interpreter, *call.node.items[1], true))
                                    : std::nullopt;
}

// (tensor, requires_grad, hooks, [state])
Rebuilt parameter(const Call& call) {
  Rebuilt data = inner_tensor(call.interpreter, *call.at_least(1)[0]);
  if (!data || call.node.state != nullptr) {
    return std::nullopt;
  }
  const bool has_state = data->sort == Sort::Tensor && call.arguments.size() > 3;
  return has_state ? with_state(call.interpreter, *std::move(data), call.arguments[3]) : data;
}

// Before PyTorch 0.4, the state was (storage, offset, shape, strides), or for a Variable
// (tensor, gradient, hooks, requires_grad, volatile).
Rebuilt tensor_from_state(const Call& call) {
  const Node* state = call.node.state;
  const std::size_t count =
      state != nullptr && state->kind == Kind::Sequence ? state->items.size() : 0;
  if (count == 4) {
    return dense(call.interpreter, *state, false);
  }
  if (count == 5) {
    return inner_tensor(call.interpreter, *state->items[0]);
  }
  // There the tensor was also given to the class, and the state was (requires_grad, volatile, ...).
  return call.arguments.empty() ? std::nullopt : inner_tensor(call.interpreter, *call.arguments[0]);
}

// (function, class, its arguments, state). A subclass may give its bytes any meaning.
Rebuilt tensor_of_class(const Call& call) {
  const Nodes given = call.at_least(4);
  const std::string class_name = name_of(*given[1]);
  if (class_name.starts_with("torch.distributed.") && class_name.ends_with(".DTensor")) {
    return distributed_tensor(call.interpreter, given[2]->as_sequence(3, "a DTensor's arguments"),
                              given[3]);
  }
  if (class_name != "torch.Tensor" && class_name != "torch.nn.parameter.Parameter") {
    return lost_tensor(class_name.empty() ? "a subclass of torch.Tensor" : class_name);
  }
  const Node inner{.kind = Kind::Call, .items = {given[0], given[2]}, .state = call.node.state};
  Rebuilt data = inner_tensor(call.interpreter, inner);
  return data && data->sort == Sort::Tensor
             ? with_state(call.interpreter, *std::move(data), given[3])
             : data;
}

}  // namespace zt::pickle
