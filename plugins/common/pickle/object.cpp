#include "common/pickle/object.hpp"

#include <algorithm>

#include "common/pickle/rebuilders.hpp"
#include "common/pickle/strings.hpp"

namespace zt::pickle {
namespace {

using sdk::Value;
using Sort = Object::Sort;

// A Parameter around a tensor from a device around an array is the deepest that is written.
constexpr std::size_t deepest_wrapper = 16;
constexpr std::uint64_t bytes_per_child = 32;

constexpr auto renamed_modules = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"__builtin__.", "builtins."},
    {"copy_reg.", "copyreg."},
    {"numpy.core.", "numpy._core."},
    {"dill.dill.", "dill._dill."},
    {"torch.tensor.", "torch._tensor."},
});

std::string global_name(const Node& node) {
  const std::string_view name = node.kind == Kind::Global ? node.text : "";
  for (const auto& [before, now] : renamed_modules) {
    if (name.starts_with(before)) {
      return sdk::concat(now, name.substr(before.size()));
    }
  }
  return std::string(name);
}

bool is_latin1(const Node& name) { return name.text == "latin1" || name.text == "latin-1"; }

}  // namespace

std::string name_of(const Node& node) {
  // The older forms keep a module's class with its source: (["module",] class, file, source).
  if (node.kind == Kind::Persistent && node.items[0]->items.size() >= 3) {
    const Nodes id = node.items[0]->items;
    return global_name(*id[id.size() - 3]);
  }
  if (node.kind == Kind::Call && global_name(*node.items[0]) == "dill._dill._load_type" &&
      !node.items[1]->items.empty()) {
    return sdk::concat("builtins.", node.items[1]->items[0]->text);
  }
  return global_name(node);
}

Call::Call(Interpreter& owner, const Node& called) : interpreter(owner), node(called) {
  if (node.kind != Kind::Call || node.items[1]->kind != Kind::Sequence) {
    return;
  }
  name = name_of(*node.items[0]);
  interpreter.spend(name.size());
  arguments = node.items[1]->items;
  is_dict = node.has_entries;
  // (class, its built-in base, the value that it has as one of those)
  if (name == "copyreg._reconstructor" && arguments.size() == 3) {
    name = name_of(*arguments[0]);
    is_dict = is_dict || arguments[2]->kind == Kind::Dict;
    arguments = arguments.subspan(arguments[2]->kind == Kind::None ? 3 : 2);
  }
}

Nodes Call::at_least(std::size_t count) const {
  if (arguments.size() < count) {
    fail_pickle(name, " has ", arguments.size(), " arguments and needs ", count);
  }
  return arguments;
}

Fields::Fields(Interpreter& interpreter, const Node* state) {
  const bool has_slots =
      state != nullptr && state->kind == Kind::Sequence && state->items.size() == 2;
  for (const Node* part : has_slots ? Nodes(state->items) : Nodes(&state, 1)) {
    if (part != nullptr && part->kind == Kind::Dict) {
      const Object dict = interpreter.interpret(*part);
      all_.insert(all_.end(), dict.children.begin(), dict.children.end());
      complete_ = complete_ && dict.sort == Sort::Dict;
    } else {
      complete_ = complete_ && (part == nullptr || part->kind == Kind::None);
    }
  }
}

const Node* Fields::find(std::string_view name) const {
  const auto found = std::ranges::find(all_, name, &Children::value_type::first);
  return found == all_.end() || found->second->kind == Kind::None ? nullptr : found->second;
}

const Node& Fields::at(std::string_view name) const {
  const Node* found = find(name);
  if (found == nullptr) {
    fail_pickle("an object lacks its attribute '", name, "'");
  }
  return *found;
}

std::optional<std::string> key_of(const Node& key) {
  if (key.kind == Kind::Text && key.stored == nullptr) {
    return std::string(key.text);
  }
  if (key.kind == Kind::Integer) {
    return Value::scalar(ZT_KIND_INTEGER, key.bits, key.negative).to_json();
  }
  return std::nullopt;
}

Object list_of(Nodes items, bool is_tuple) {
  Object list{.sort = Sort::List, .is_tuple = is_tuple};
  for (const Node* item : items) {
    list.children.emplace_back(std::to_string(list.children.size()), item);
  }
  return list;
}

Object dict_of(Nodes entries) {
  if (entries.size() % 2 != 0) {
    fail_pickle("a key has no value");
  }
  Object dict{.sort = Sort::Dict, .integer_keys = true};
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    const std::optional<std::string> key = key_of(*entries[i]);
    if (!key) {
      dict.sort = Sort::Unknown;
      dict.class_name = "dict with keys that are neither text nor integers";
    }
    dict.integer_keys = dict.integer_keys && entries[i]->kind == Kind::Integer;
    dict.children.emplace_back(key.value_or(""), entries[i + 1]);
  }
  return dict;
}

void Interpreter::spend(std::uint64_t bytes) {
  job_.check_limit(ZT_LIMIT_METADATA_BYTES, spent_ += bytes, "the saved object, once unfolded");
}

common::StoredBytes Interpreter::latin1_of(const Node& string, Spelling short_spelling) {
  if (string.stored == nullptr) {
    spend(string.text.size());
    return as_latin1(
        {common::bytes_in_memory(saved_.pickle->file, std::string(string.text)), short_spelling});
  }
  if (!decoded_.contains(&string)) {
    decoded_.emplace(&string, as_latin1(*string.stored));
  }
  return decoded_.at(&string);
}

std::optional<common::StoredBytes> Interpreter::bytes_of(const Node& node) {
  if (node.kind == Kind::Bytes || node.kind == Kind::Text) {
    return latin1_of(node, Spelling::Raw);
  }
  const Call call(*this, node);
  const bool is_bytes = call.name == "builtins.bytes" || call.name == "builtins.bytearray";
  const Nodes given = call.arguments;
  if ((is_bytes || call.name == "_codecs.encode") && given.size() == 2 &&
      given[0]->kind == Kind::Text && is_latin1(*given[1])) {
    return latin1_of(*given[0], Spelling::Utf8);
  }
  if (is_bytes && given.empty()) {
    return common::bytes_in_memory(saved_.pickle->file, "");
  }
  const bool wraps =
      is_bytes && given.size() == 1 &&
      (given[0]->kind == Kind::Bytes || Call(*this, *given[0]).name == "_codecs.encode");
  return wraps ? bytes_of(*given[0]) : std::nullopt;
}

common::Extents Interpreter::extents_of(const Node& node, std::string_view what) {
  const Call call(*this, node);
  const Node& tuple = call.name == "torch.Size" ? *call.at_least(1)[0] : node;
  job_.check_limit(ZT_LIMIT_RANK, tuple.items.size(), "its rank");
  common::Extents extents;
  for (const Node* item : tuple.as_sequence(0, what)) {
    extents.push_back(item->as_count(sdk::concat("a number in ", what)));
  }
  return extents;
}

Object Interpreter::interpret_text(const Node& node) {
  std::string text(node.text);
  if (node.stored != nullptr) {
    job_.check_limit(ZT_LIMIT_STRING_BYTES, node.stored->bytes.length, "a string in the pickle");
    text = unescape(node.stored->bytes.text(0, UINT64_MAX), node.stored->spelling);
  }
  spend(text.size());
  return scalar(node.kind == Kind::Text ? Value::text(text) : Value::bytes(sdk::as_bytes(text)));
}

Object Interpreter::interpret(const Node& node) {
  if (++depth_ > deepest_wrapper) {
    fail_pickle("an object wraps too many others");
  }
  Object object = [&] {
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
      case Kind::Bytes:
        return interpret_text(node);
      case Kind::Sequence:
        return list_of(node.items, node.is_tuple);
      case Kind::Dict:
        return dict_of(node.items);
      case Kind::Global:
        return torch_constant(node);
      case Kind::Call:
        return rebuild(Call(*this, node));
      case Kind::Persistent:
        break;
    }
    return tensor_outside_pickle(saved_, node);
  }();
  --depth_;
  std::uint64_t bytes = 0;
  for (const auto& child : object.children) {
    bytes += bytes_per_child + child.first.size();
  }
  spend(bytes);
  return object;
}

}  // namespace zt::pickle
