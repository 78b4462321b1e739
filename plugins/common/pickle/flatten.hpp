// Gives each thing in a saved object a name: its keys and positions, joined with '.'.
#pragma once

#include "common/pickle/object.hpp"
#include "zt/sdk/provider.hpp"

namespace zt::pickle {

// The kinds in Contents::structure.
namespace nesting {
inline constexpr std::string_view dict = "dict";
inline constexpr std::string_view numbered = "numbered";  // a dict whose keys are integers
inline constexpr std::string_view list = "list";
inline constexpr std::string_view tuple = "tuple";
inline constexpr std::string_view value = "value";
}  // namespace nesting

// All but the tensors, of one pickle or of several.
struct Contents {
  std::vector<std::string> tensor_names{};
  std::vector<std::string> lost_names{};  // of the tensors that cannot be rebuilt
  sdk::Value::Entries attributes{};       // a list or dict of nothing but plain values is one
  // [NAME, KIND] for each container, and each attribute directly in one. The root's name is empty,
  // and it is left out if it is a dict. An attribute with a tuple or integer keys in it has a third
  // item: the first letter of the kind of each of its containers, depth first.
  std::vector<sdk::Value> structure{};
  // Each is "'NAME' (CLASS)".
  std::vector<std::string> modules{};
  std::vector<std::string> unknown{};
  std::vector<std::string> lost_tensors{};
  std::uint64_t unfolded_bytes = 0;  // of the values and the names

  // All together count against ZT_LIMIT_METADATA_BYTES.
  void append(const sdk::Job& job, const Contents& other);
  // A name that comes twice must have one value.
  sdk::Value attribute_map() const;
  // Refuses where the losses would leave no tensor.
  void declare_losses(const sdk::Catalog& catalog) const;
};

struct FlattenOptions {
  // Of the saved object. Without `is_prefix`, only one that is no container gets it.
  std::string name;
  bool is_prefix = false;
  std::function<void(sdk::Tensor)> add_tensor{};
  // Optional: takes the slices of DTensors, which otherwise count as lost unless they are whole.
  std::function<void(sdk::Tensor, const Placement&)> add_slice{};
};

Contents flatten(const sdk::Job& job, const SavedFile& saved, const FlattenOptions& options);

}  // namespace zt::pickle
