#include "pytorch/object.hpp"

#include <algorithm>

#include "pytorch/dtypes.hpp"

namespace zt::pytorch {
namespace {

using sdk::Value;
using Sort = Object::Sort;
using Nodes = std::span<const Node* const>;

// Longer keys and class names are not worth a copy each time that a pickle shares them.
constexpr std::size_t longest_name = 4096;
constexpr std::string_view encode_name = "_codecs.encode";

Object scalar(Value value) { return {.sort = Sort::Scalar, .scalar = std::move(value)}; }
Object unknown(std::string_view name) {
  return {.class_name = std::string(name.substr(0, longest_name))};
}

std::optional<std::string> key_of(const Node& key) {
  if (key.kind == Kind::Text && key.text.size() <= longest_name) {
    return std::string(key.text);
  }
  if (key.kind == Kind::Integer) {
    return Value::scalar(ZT_KIND_INTEGER, key.bits, key.negative).to_json();
  }
  return std::nullopt;
}

Object list_of(Nodes items) {
  Object list{.sort = Sort::List};
  for (const Node* item : items) {
    list.children.emplace_back(std::to_string(list.children.size()), item);
  }
  return list;
}

void mark_unknown(Object& object, std::string_view class_name) {
  object.sort = Sort::Unknown;
  object.class_name = class_name;
}

void add_entries(Object& object, Nodes entries) {
  if (entries.size() % 2 != 0) {
    fail_pickle("a key has no value");
  }
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    const std::optional<std::string> key = key_of(*entries[i]);
    if (!key) {
      mark_unknown(object, "dict with keys that are neither text nor integers");
    }
    object.children.emplace_back(key.value_or(""), entries[i + 1]);
  }
}

// A state_dict's `_metadata` has the version of each module's code, and is no part of the model.
Object with_state(Object object, const Node* state) {
  if (state != nullptr && state->kind == Kind::Dict) {
    const auto before = std::ssize(object.children);
    add_entries(object, state->items);
    const auto metadata =
        std::find_if(object.children.begin() + before, object.children.end(),
                     [](const auto& child) { return child.first == "_metadata"; });
    if (metadata != object.children.end()) {
      object.children.erase(metadata);
    }
  } else if (state != nullptr && state->kind != Kind::None) {
    mark_unknown(object, "object with a state of its own");
  }
  return object;
}

Object dict_of(Nodes entries, const Node* state) {
  Object dict{.sort = Sort::Dict};
  add_entries(dict, entries);
  return with_state(std::move(dict), state);
}

// Each of these gives nothing for a call that it does not understand.
using CallHandler = std::optional<Object> (*)(const Node& call, Nodes arguments);

// Entries are added after the call, or given to it: as a dict, or by Python 2 as a list of pairs.
std::optional<Object> mapping(const Node& call, Nodes arguments) {
  std::vector<const Node*> entries;
  if (!arguments.empty() && arguments[0]->kind == Kind::Dict) {
    entries = arguments[0]->items;
  } else if (!arguments.empty() && arguments[0]->kind == Kind::Sequence) {
    for (const Node* item : arguments[0]->items) {
      const Nodes pair = item->as_sequence(2, "a dict's entry");
      entries.insert(entries.end(), {pair[0], pair[1]});
    }
  }
  entries.insert(entries.end(), call.items.begin() + 2, call.items.end());
  return dict_of(entries, call.state);
}

std::optional<Object> sequence(const Node& /*call*/, Nodes arguments) {
  return arguments.size() == 1 && arguments[0]->kind == Kind::Sequence
             ? std::optional(list_of(arguments[0]->items))
             : std::nullopt;
}

// Protocol 2 encodes bytes as text, one code point for each.
std::optional<Object> encoded(const Node& /*call*/, Nodes arguments) {
  if (arguments.size() != 2 || arguments[1]->text != "latin1") {
    return std::nullopt;
  }
  const std::string_view utf8 = arguments[0]->text;
  std::string bytes;
  for (std::size_t i = 0; i < utf8.size(); ++i) {
    const auto lead = static_cast<std::uint8_t>(utf8[i]);
    if (lead < 0x80) {
      bytes += utf8[i];
    } else if ((lead == 0xc2 || lead == 0xc3) && ++i < utf8.size()) {
      bytes += static_cast<char>((lead << 6) | (utf8[i] & 0x3f));
    } else {
      fail_pickle("it encodes bytes with a code point above 255");
    }
  }
  return scalar(Value::bytes(sdk::as_bytes(bytes)));
}

std::optional<Object> no_bytes(const Node& /*call*/, Nodes arguments) {
  return arguments.empty() ? std::optional(scalar(Value::bytes({}))) : std::nullopt;
}

std::optional<Object> byte_array(const Node& call, Nodes arguments) {
  if (arguments.size() != 1) {
    return no_bytes(call, arguments);
  }
  const Node& source = *arguments[0];
  if (source.kind == Kind::Bytes) {
    return interpret(source);
  }
  return source.callee() == encode_name ? encoded(source, source.items[1]->items) : std::nullopt;
}

std::optional<Object> device(const Node& /*call*/, Nodes arguments) {
  std::string name;
  for (const Node* argument : arguments.first(std::min<std::size_t>(arguments.size(), 2))) {
    name += sdk::concat(name.empty() ? "" : ":", key_of(*argument).value_or("?"));
  }
  return scalar(Value::text(name));
}

std::optional<Object> version(const Node& /*call*/, Nodes arguments) {
  return arguments.size() == 1 && arguments[0]->kind == Kind::Text
             ? std::optional(scalar(Value::text(arguments[0]->text)))
             : std::nullopt;
}

constexpr auto meanings = std::to_array<std::pair<std::string_view, CallHandler>>({
    {"collections.OrderedDict", mapping},
    {"collections.defaultdict", mapping},
    {"collections.Counter", mapping},
    {"torch.Size", sequence},
    {"__builtin__.set", sequence},
    {"builtins.set", sequence},
    {"__builtin__.frozenset", sequence},
    {"builtins.frozenset", sequence},
    {encode_name, encoded},
    {"__builtin__.bytearray", byte_array},
    {"builtins.bytearray", byte_array},
    {"__builtin__.bytes", no_bytes},
    {"torch.device", device},
    {"torch.torch_version.TorchVersion", version},
});

Object interpret_call(const Node& call) {
  if (const std::optional<TensorCall> tensor = match_tensor(call)) {
    return with_state({.sort = Sort::Tensor, .tensor = *tensor}, tensor->state);
  }
  for (const auto& [name, meaning] : meanings) {
    if (name == call.callee() && call.items[1]->kind == Kind::Sequence) {
      return meaning(call, call.items[1]->items).value_or(unknown(name));
    }
  }
  return unknown(call.callee().empty() ? "the result of a call" : call.callee());
}

}  // namespace

Object interpret(const Node& node) {
  switch (node.kind) {
    case Kind::None:
      return scalar({});
    case Kind::Bool:
      return scalar(Value::boolean(node.bits != 0));
    case Kind::Integer:
      return scalar(Value::scalar(ZT_KIND_INTEGER, node.bits, node.negative));
    case Kind::HugeInteger:
      return unknown("integer of over 64 bits");
    case Kind::Float:
      return scalar(Value::scalar(ZT_KIND_FLOAT, node.bits));
    case Kind::Text:
      return scalar(Value::text(node.text));
    case Kind::Bytes:
      return scalar(Value::bytes(sdk::as_bytes(node.text)));
    case Kind::Sequence:
      return list_of(node.items);
    case Kind::Dict:
      return dict_of(node.items, node.state);
    case Kind::Global:
      return find_dtype(node.text) != nullptr ? scalar(Value::text(node.text)) : unknown(node.text);
    case Kind::Call:
      return interpret_call(node);
    case Kind::Persistent:
      break;
  }
  return unknown("storage outside a tensor");
}

}  // namespace zt::pytorch
