// What a node of a pickle stands for, among the few things that can be had without running code.
#pragma once

#include <functional>

#include "common/pickle/saved_file.hpp"

namespace zt::pickle {

using Children = std::vector<std::pair<std::string, const Node*>>;

// Where one rank's slice lies in a whole tensor.
struct Placement {
  common::Extents whole;
  common::Extents start;
  common::Extents shape;
  std::uint64_t ranks = 1;  // in its mesh
};

struct Object {
  enum class Sort : std::uint8_t { Scalar, List, Dict, Module, Tensor, LostTensor, Unknown };

  Sort sort = Sort::Unknown;
  bool integer_keys = false;
  bool is_tuple = false;
  sdk::Value scalar{};
  // A list's items by number, a dict's by key, what a module's state dict takes, or the Python
  // attributes of a tensor.
  Children children{};
  std::function<sdk::Tensor()> make_tensor{};  // without a name
  std::shared_ptr<const Placement> placement{};
  std::string class_name{};  // of a module, and of what cannot be rebuilt
};

// Much of a pickle may be shared, so the work on it is counted against ZT_LIMIT_METADATA_BYTES.
class Interpreter {
 public:
  Interpreter(const sdk::Job& job, const SavedFile& saved) : job_(job), saved_(saved) {}

  const sdk::Job& job() const { return job_; }
  const SavedFile& saved() const { return saved_; }

  Object interpret(const Node& node);
  void spend(std::uint64_t bytes);

  // Of bytes or a bytearray, however the protocol spells them, and of Python 2's str.
  std::optional<common::StoredBytes> bytes_of(const Node& node);
  // Of a tuple of counts, or a torch.Size.
  common::Extents extents_of(const Node& node, std::string_view what);
  // The names that a TorchScript class lists, such as its "__buffers__". Null if it has no list.
  const std::vector<std::string>* script_names(std::string_view class_name, std::string_view list);

 private:
  Object interpret_text(const Node& node);
  common::StoredBytes latin1_of(const Node& string, Spelling short_spelling);

  sdk::Job job_;
  const SavedFile& saved_;
  std::uint64_t spent_ = 0;
  std::size_t depth_ = 0;
  std::unordered_map<const Node*, common::StoredBytes> decoded_;
  // By source file, and then by "CLASS.LIST".
  std::unordered_map<std::string, std::unordered_map<std::string, std::vector<std::string>>> code_;
};

// The class or function that a node is, under its name of today; or empty.
std::string name_of(const Node& node);

// A Call node, looking through the wrappers of protocols 0 and 1. Any other node has no name.
struct Call {
  Call(Interpreter& owner, const Node& called);

  // Refuses fewer than `count`.
  Nodes at_least(std::size_t count) const;

  Interpreter& interpreter;
  const Node& node;
  std::string name;
  Nodes arguments;
  bool is_dict = false;  // of a subclass of dict
};

// An object's attributes, from its state: a dict, or that and a dict of its slots.
class Fields {
 public:
  Fields(Interpreter& interpreter, const Node* state);

  const Children& all() const { return all_; }
  bool is_complete() const { return complete_; }  // the state has nothing else
  // Null if it is absent or None.
  const Node* find(std::string_view name) const;
  // Refuses that.
  const Node& at(std::string_view name) const;

 private:
  Children all_;
  bool complete_ = true;
};

// Of keys and values in turn. It is Unknown, with all its children, if a key can be no name.
Object dict_of(Nodes entries);
Object list_of(Nodes items, bool is_tuple = false);
std::optional<std::string> key_of(const Node& key);

inline Object scalar(sdk::Value value) {
  return {.sort = Object::Sort::Scalar, .scalar = std::move(value)};
}
inline Object unknown(std::string_view what) { return {.class_name = std::string(what)}; }
inline Object lost_tensor(std::string_view what) {
  return {.sort = Object::Sort::LostTensor, .class_name = std::string(what)};
}

}  // namespace zt::pickle
