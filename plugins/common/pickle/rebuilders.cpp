#include "common/pickle/rebuilders.hpp"

#include <algorithm>
#include <unordered_set>

#include "common/pickle/dtypes.hpp"

namespace zt::pickle {
namespace {

using sdk::Value;
using Sort = Object::Sort;

// Entries are added after the call, or given to it: as a dict, or by Python 2 as a list of pairs.
Rebuilt mapping(const Call& call) {
  std::vector<const Node*> entries;
  const Node* given = call.arguments.empty() ? nullptr : call.arguments[0];
  if (given != nullptr && given->kind == Kind::Dict) {
    entries = given->items;
  } else if (given != nullptr && given->kind == Kind::Sequence && !call.is_dict) {
    for (const Node* item : given->items) {
      const Nodes pair = item->as_sequence(2, "a dict's entry");
      entries.insert(entries.end(), {pair[0], pair[1]});
    }
  }
  entries.insert(entries.end(), call.node.items.begin() + 2, call.node.items.end());
  // A dict may serve as its own attributes.
  const Node* state = call.node.state == &call.node ? nullptr : call.node.state;
  return with_state(call.interpreter, dict_of(entries), state);
}

Rebuilt sequence(const Call& call) {
  return call.arguments.size() == 1 && call.arguments[0]->kind == Kind::Sequence
             ? Rebuilt(list_of(call.arguments[0]->items))
             : std::nullopt;
}

Rebuilt bytes(const Call& call) {
  const std::optional<common::StoredBytes> found = call.interpreter.bytes_of(call.node);
  if (!found) {
    return std::nullopt;
  }
  call.interpreter.job().check_limit(ZT_LIMIT_STRING_BYTES, found->length,
                                     "a string in the pickle");
  call.interpreter.spend(found->length);
  return scalar(Value::bytes(sdk::as_bytes(found->text(0, found->length))));
}

Rebuilt device(const Call& call) {
  std::string name;
  for (const Node* argument :
       call.arguments.first(std::min<std::size_t>(call.arguments.size(), 2))) {
    name += sdk::concat(name.empty() ? "" : ":", key_of(*argument).value_or("?"));
  }
  return scalar(Value::text(name));
}

Rebuilt text(const Call& call) {
  return call.arguments.size() == 1 && call.arguments[0]->kind == Kind::Text
             ? Rebuilt(call.interpreter.interpret(*call.arguments[0]))
             : std::nullopt;
}

struct Rebuilder {
  std::string_view name;
  Rebuilt (*rebuild)(const Call&) = nullptr;
  // For a call that gives a tensor: what it is called if it cannot be rebuilt.
  std::string_view tensor_class{};
};

constexpr auto rebuilders = std::to_array<Rebuilder>({
    {"torch._utils._rebuild_tensor_v2", tensor_v2, "torch.Tensor"},
    {"torch._utils._rebuild_tensor_v3", tensor_v3, "torch.Tensor"},
    {"torch._utils._rebuild_tensor", tensor_v2, "torch.Tensor"},
    {"torch._utils._rebuild_parameter", parameter, "torch.nn.Parameter"},
    {"torch._utils._rebuild_parameter_with_state", parameter, "torch.nn.Parameter"},
    {"torch._utils._rebuild_parameter_v2", parameter, "torch.nn.Parameter"},
    {"torch.nn.parameter.Parameter", tensor_from_state, "torch.nn.Parameter"},
    {"torch.autograd.variable.Variable", tensor_from_state, "torch.autograd.Variable"},
    {"torch.Tensor", tensor_from_state, "torch.Tensor"},
    {"torch._tensor._rebuild_from_type_v2", tensor_of_class, "torch.Tensor"},
    {"torch._tensor._rebuild_from_type", tensor_of_class, "torch.Tensor"},
    {"torch._utils._rebuild_qtensor", quantized_tensor,
     "a quantized tensor of no 8-bit affine scheme"},
    {"torch._utils._rebuild_device_tensor_from_cpu_tensor", device_tensor, "a device's tensor"},
    {"torch._utils._rebuild_device_tensor_from_numpy", device_tensor, "a device's tensor"},
    {"torch._utils._rebuild_xla_tensor", device_tensor, "a device's tensor"},
    {"torch._utils._rebuild_sparse_tensor", nullptr, "a sparse tensor"},
    {"torch._utils._rebuild_sparse_csr_tensor", nullptr, "a sparse tensor"},
    {"torch._utils._rebuild_nested_tensor", nullptr, "a nested tensor"},
    {"torch._utils._rebuild_meta_tensor_no_storage", nullptr,
     "on the meta device, so without values"},
    {"torch._utils._rebuild_wrapper_subclass", nullptr, "a subclass of torch.Tensor"},
    {"torch.nn.parameter.UninitializedParameter", nullptr, "torch.nn.UninitializedParameter"},
    {"torch.nn.parameter.UninitializedBuffer", nullptr, "torch.nn.UninitializedBuffer"},
    {"torch.fx.graph_module.reduce_graph_module", graph_module},
    {"numpy._core.multiarray._reconstruct", numpy_array},
    {"numpy._core.numeric._frombuffer", numpy_array_in_buffer},
    {"numpy._core.multiarray.scalar", numpy_scalar},
    {"numpy.ma.core._mareconstruct", nullptr, "numpy.ma.MaskedArray"},
    {"dill._dill._create_array", numpy_array_by_dill},
    {"jax._src.array._reconstruct_array", numpy_array_by_dill, "jax.Array"},
    {"collections.OrderedDict", mapping},
    {"collections.defaultdict", mapping},
    {"collections.Counter", mapping},
    {"builtins.dict", mapping},
    {"argparse.Namespace", mapping},
    {"types.SimpleNamespace", mapping},
    {"builtins.SimpleNamespace", mapping},
    {"torch.Size", sequence},
    {"builtins.set", sequence},
    {"builtins.SetType", sequence},
    {"builtins.frozenset", sequence},
    {"_codecs.encode", bytes},
    {"builtins.bytes", bytes},
    {"builtins.bytearray", bytes},
    {"torch.device", device},
    {"torch.torch_version.TorchVersion", text},
});

// What has one of these names and no row gives a tensor all the same.
constexpr auto tensor_makers = std::to_array<std::string_view>(
    {"torch._utils._rebuild_", "torch._tensor._rebuild_", "torch.sparse.", "torch.cuda.sparse."});

bool makes_tensor(std::string_view name) {
  return std::ranges::any_of(tensor_makers, [&](auto start) { return name.starts_with(start); });
}

// Before PyTorch 0.4, each type had a class of tensors beside its class of storages.
bool is_old_tensor_class(std::string_view name) {
  constexpr std::string_view suffix = "Tensor";
  return name.ends_with(suffix) && name.find(".sparse.") == std::string_view::npos &&
         find_storage_class(sdk::concat(name.substr(0, name.size() - suffix.size()), "Storage")) !=
             nullptr;
}

}  // namespace

// A state_dict's `_metadata` has the version of each module's code, and is no part of the model.
Object with_state(Interpreter& interpreter, Object object, const Node* state) {
  const Fields fields(interpreter, state);
  if (!fields.is_complete()) {
    return object.sort == Sort::Tensor ? lost_tensor("a tensor with a state of its own")
                                       : unknown("object with a state of its own");
  }
  std::unordered_set<std::string> taken;
  for (std::size_t i = 0; !fields.all().empty() && i < object.children.size(); ++i) {
    taken.insert(object.children[i].first);
  }
  for (const auto& field : fields.all()) {
    if (field.first != "_metadata" && !taken.contains(field.first)) {
      object.children.push_back(field);
      object.integer_keys = false;
    }
  }
  return object;
}

Object rebuild(const Call& call) {
  const std::string_view name =
      call.name.empty() ? "the result of a call" : std::string_view(call.name);
  const auto* row = std::ranges::find(rebuilders, is_old_tensor_class(name) ? "torch.Tensor" : name,
                                      &Rebuilder::name);
  if (row == rebuilders.end()) {
    if (Rebuilt found = module_of(call)) {
      return *std::move(found);
    }
    return call.is_dict ? *mapping(call) : makes_tensor(name) ? lost_tensor(name) : unknown(name);
  }
  if (Rebuilt found = row->rebuild != nullptr ? row->rebuild(call) : std::nullopt) {
    return *std::move(found);
  }
  return row->tensor_class.empty() ? unknown(name) : lost_tensor(row->tensor_class);
}

}  // namespace zt::pickle
