#include "llama_cpp/recipe_matrices.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>

#include "common/runtime/names.hpp"

namespace zt::llama_cpp::recipes {
namespace {

using Tensors = std::span<const sdk::TensorHandle>;

// To ggml, outer dimensions of one do not count.
bool is_matrix(const sdk::Tensor& tensor) {
  return !tensor.shape.empty() && std::any_of(tensor.shape.begin(), tensor.shape.end() - 1,
                                              [](std::uint64_t extent) { return extent > 1; });
}

bool holds_integers(const sdk::Tensor& tensor) {
  return tensor.layout == "dense" && std::ranges::any_of(tensor.parts, [](const sdk::Part& part) {
           return part.dtype < ZT_DTYPE_F16 && (part.type.empty() || part.type == "bool");
         });
}

std::string architecture_of(const sdk::Value& attributes) {
  return sdk::text_or(attributes["general.architecture"], "");
}

std::uint64_t layer_count(const sdk::Value& attributes, Tensors tensors) {
  std::uint64_t named = 0;
  for (const sdk::TensorHandle& tensor : tensors) {
    if (const auto layer = layer_of(tensor->name)) {
      named = std::max(named, std::uint64_t{*layer} + 1);
    }
  }
  return number_of(attributes, "block_count", named);
}

// What all matrices of a model have in common.
Matrix model_facts(const sdk::Value& attributes, std::uint64_t layers) {
  const std::string architecture = architecture_of(attributes);
  const std::uint64_t heads = number_of(attributes, "attention.head_count", 0);
  const std::uint64_t kv_heads = number_of(attributes, "attention.head_count_kv", heads);
  // llama.cpp knows a 70B model by its 80 layers; a llama with no shared heads is the older 65B.
  constexpr std::array<std::string_view, 4> others_of_70b{"deci", "olmo", "qwen2", "qwen2vl"};
  const bool llama = architecture == "llama" || architecture == "llama-embed";
  const bool has_70b =
      llama ? heads != kv_heads : std::ranges::count(others_of_70b, architecture) > 0;
  return {.falcon = architecture == "falcon",
          .experts = number_of(attributes, "expert_count", 0),
          .grouped_queries = kv_heads > 0 && heads / kv_heads >= 4,
          .size_70b = has_70b && layers == 80};
}

std::vector<Role> roles_of(Tensors tensors) {
  const bool tied = std::ranges::none_of(
      tensors, [](const auto& tensor) { return tensor->name == "output.weight"; });
  std::vector<Role> roles;
  for (const sdk::TensorHandle& tensor : tensors) {
    const auto* naming = std::ranges::find_if(
        namings, [&](const auto& row) { return common::glob_matches(row.glob, tensor->name); });
    const Role role = naming == namings.end() ? Role::Other : naming->role;
    roles.push_back(tied && role == Role::Embedding ? Role::Output : role);
  }
  return roles;
}

// Positions, by layer and then by name.
std::vector<std::size_t> layer_order(Tensors tensors) {
  std::vector<std::size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const std::string_view name = tensors[i]->name;
    return std::pair(layer_of(name), name);
  });
  return order;
}

}  // namespace

std::optional<std::uint32_t> layer_of(std::string_view name) {
  std::uint32_t layer = 0;
  if (name.starts_with("blk.") &&
      std::from_chars(name.data() + 4, name.data() + name.size(), layer).ec == std::errc()) {
    return layer;
  }
  return std::nullopt;
}

std::uint64_t number_of(const sdk::Value& attributes, std::string_view key,
                        std::uint64_t fallback) {
  const sdk::Value value = attributes[sdk::concat(architecture_of(attributes), ".", key)];
  return sdk::number_or(value.is_array() && value.size() > 0 ? value.item(0) : value, fallback);
}

bool is_eligible(const sdk::Tensor& tensor) {
  return is_matrix(tensor) && tensor.name.ends_with("weight") && !holds_integers(tensor) &&
         std::ranges::none_of(left_alone, [&](std::string_view glob) {
           return common::glob_matches(glob, tensor.name);
         });
}

std::vector<std::optional<Matrix>> matrices_of(const sdk::Value& attributes, Tensors tensors) {
  const std::uint64_t layers = layer_count(attributes, tensors);
  Matrix facts = model_facts(attributes, layers);
  facts.unweighted = std::ranges::none_of(
      tensors, [](const sdk::TensorHandle& tensor) { return bool{tensor.importance()}; });
  const std::vector<Role> roles = roles_of(tensors);
  const auto values = static_cast<std::uint64_t>(std::ranges::count(roles, Role::AttnV));
  std::map<Role, std::uint64_t> seen;
  std::vector<std::optional<Matrix>> matrices(roles.size());
  for (const std::size_t i : layer_order(tensors)) {
    const sdk::Tensor& tensor = *tensors[i];
    if (is_eligible(tensor)) {
      Matrix& matrix = matrices[i].emplace(facts);
      matrix.role = roles[i];
      matrix.ordinal = seen[matrix.role]++;
      // With experts, a layer may have several feed-forward matrices of one role.
      const bool by_name = facts.experts > 1 && matrix.role >= Role::FfnUp;
      matrix.index = by_name ? layer_of(tensor.name).value_or(0) : matrix.ordinal;
      matrix.count = matrix.role == Role::AttnV ? values : layers;
      matrix.stacked = tensor.shape.size() > 2 && tensor.shape[tensor.shape.size() - 3] > 1;
      matrix.odd_rows = tensors[i].row_length() % 256 != 0;
    }
  }
  return matrices;
}

}  // namespace zt::llama_cpp::recipes
