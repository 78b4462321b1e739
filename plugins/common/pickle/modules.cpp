// What state_dict() would give of a whole torch.nn.Module, or of a TorchScript one.
#include <algorithm>
#include <unordered_set>

#include "common/pickle/rebuilders.hpp"

namespace zt::pickle {
namespace {

using Sort = Object::Sort;
using Names = std::vector<std::string>;
using NameSet = std::unordered_set<std::string_view>;

constexpr std::string_view script_package = "__torch__.";
// Classes in C++, which hold the packed weights of quantized modules.
constexpr std::string_view native_package = "__torch__.torch.classes.";
constexpr std::string_view packed_weights = "_packed_params";

// The lists at the head of each class of a source file, by "CLASS.LIST":
//
//   class Linear(Module):
//     __parameters__ = ["weight", "bias", ]
std::unordered_map<std::string, Names> lists_in(std::string_view code) {
  constexpr std::string_view class_start = "class ";
  std::unordered_map<std::string, Names> lists;
  std::string_view class_name;
  while (!code.empty()) {
    std::string_view line = code.substr(0, code.find('\n'));
    code.remove_prefix(std::min(line.size() + 1, code.size()));
    if (line.starts_with(class_start)) {
      class_name = line.substr(0, line.find_first_of("(:")).substr(class_start.size(), 256);
    } else if (line.starts_with("  __parameters__ = [") || line.starts_with("  __buffers__ = [")) {
      Names& names = lists[sdk::concat(class_name, ".", line.substr(2, line.find(" =") - 2))];
      for (bool quoted = false; line.find('"') != std::string_view::npos; quoted = !quoted) {
        if (quoted) {
          names.emplace_back(line.substr(0, line.find('"')));
        }
        line.remove_prefix(line.find('"') + 1);
      }
    }
  }
  return lists;
}

NameSet set_of(Interpreter& interpreter, const Names& names) {
  for (const std::string& name : names) {
    interpreter.spend(sizeof(std::string) + name.size());
  }
  return {names.begin(), names.end()};
}

// A module whose state is not its attributes sets its own weights from it.
Object script_module(const Call& call, const Names& parameter_names) {
  Interpreter& interpreter = call.interpreter;
  const Fields fields(interpreter, call.node.state);
  if (!fields.is_complete()) {
    return lost_tensor(call.name);
  }
  Object module{.sort = Sort::Module, .class_name = call.name};
  const auto add_if = [&](const auto& wanted) {
    for (const auto& [name, node] : fields.all()) {
      if (node->kind != Kind::None && wanted(name, Call(interpreter, *node).name)) {
        module.children.emplace_back(name, node);
      }
    }
  };
  const NameSet parameters = set_of(interpreter, parameter_names);
  add_if([&](const std::string& name, const std::string&) { return parameters.contains(name); });
  // Before there was such a list, every other tensor was a buffer.
  const Names* listed = interpreter.script_names(call.name, "__buffers__");
  const NameSet buffers = listed != nullptr ? set_of(interpreter, *listed) : NameSet();
  add_if([&](const std::string& name, const std::string& callee) {
    return listed != nullptr
               ? buffers.contains(name)
               : callee.starts_with("torch._utils._rebuild_") && !parameters.contains(name);
  });
  add_if([&](const std::string&, const std::string& callee) {
    return callee.starts_with(native_package) ||
           interpreter.script_names(callee, "__parameters__") != nullptr;
  });
  return module;
}

Children children_of(Interpreter& interpreter, const Node* container) {
  return container != nullptr ? interpreter.interpret(*container).children : Children();
}

// Nothing unless `state` has the attributes of a module.
Rebuilt python_module(const Call& call, const Node* state) {
  Interpreter& interpreter = call.interpreter;
  const Fields fields(interpreter, state);
  if (fields.find("_parameters") == nullptr || fields.find("_modules") == nullptr) {
    return std::nullopt;
  }
  NameSet unsaved;
  for (const auto& item : children_of(interpreter, fields.find("_non_persistent_buffers_set"))) {
    interpreter.spend(item.second->text.size());
    unsaved.insert(item.second->text);
  }
  Object module{.sort = Sort::Module, .class_name = call.name.empty() ? "a module" : call.name};
  for (const std::string_view group : {"_parameters", "_buffers", "_modules"}) {
    for (auto& child : children_of(interpreter, fields.find(group))) {
      if (child.second->kind != Kind::None &&
          (group != "_buffers" || !unsaved.contains(child.first))) {
        module.children.push_back(std::move(child));
      }
    }
  }
  // A quantized module unpacks these into its state dict, with code of its own.
  if (const Node* packed = fields.find(packed_weights)) {
    module.children.emplace_back(packed_weights, packed);
  }
  return module;
}

}  // namespace

// The class __torch__.a.b.C is in code/__torch__/a/b.py.
const Names* Interpreter::script_names(std::string_view class_name, std::string_view list) {
  if (!class_name.starts_with(script_package)) {
    return nullptr;
  }
  const std::size_t dot = class_name.rfind('.');
  std::string path = sdk::concat("code/", class_name.substr(0, dot));
  std::ranges::replace(path, '.', '/');
  const auto member = saved_.members.find(path + ".py");
  if (member == saved_.members.end()) {
    return nullptr;
  }
  if (!code_.contains(path)) {
    spend(member->second.length);
    member->second.verify();
    code_.emplace(path, lists_in(member->second.text(0, UINT64_MAX)));
  }
  const auto& lists = code_.at(path);
  const auto found = lists.find(sdk::concat(class_name.substr(dot + 1), ".", list));
  return found != lists.end() ? &found->second : nullptr;
}

Rebuilt module_of(const Call& call) {
  if (const Names* parameters = call.interpreter.script_names(call.name, "__parameters__")) {
    return script_module(call, *parameters);
  }
  return python_module(call, call.node.state);
}

// (its attributes, the imports of its code)
Rebuilt graph_module(const Call& call) { return python_module(call, call.at_least(1)[0]); }

}  // namespace zt::pickle
