#include "transform/recipe_places.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>

#include "base/text.hpp"

namespace zt::recipes {
namespace {

// N of "blk.N.".
std::optional<std::uint32_t> layer_of(std::string_view name) {
  std::uint32_t layer = 0;
  if (name.starts_with("blk.") &&
      std::from_chars(name.data() + 4, name.data() + name.size(), layer).ec == std::errc()) {
    return layer;
  }
  return std::nullopt;
}

bool is_embedding(std::string_view name) {
  return name == "token_embd.weight" || name == "per_layer_token_embd.weight";
}

// To ggml, outer dimensions of one do not count.
bool is_matrix(const TensorInfo& tensor) {
  return !tensor.shape.empty() && std::any_of(tensor.shape.begin(), tensor.shape.end() - 1,
                                              [](std::uint64_t extent) { return extent > 1; });
}

bool holds_integers(const TensorInfo& tensor) {
  return tensor.layout == "dense" && std::ranges::any_of(tensor.parts, [](const PartInfo& part) {
           return part.dtype < DType::F16 && (part.type.empty() || part.type == "bool");
         });
}

bool is_eligible(const TensorInfo& tensor) {
  return is_matrix(tensor) && tensor.name.ends_with("weight") && !holds_integers(tensor) &&
         std::ranges::none_of(
             left_alone, [&](std::string_view glob) { return glob_matches(glob, tensor.name); });
}

std::string_view architecture_of(const Catalog& catalog) {
  return catalog.attributes["general.architecture"].as_text().value_or("");
}

// Of a value that is given for each layer, the first layer's.
std::optional<std::uint64_t> hyperparameter(const Catalog& catalog, std::string_view key) {
  const Value& value = catalog.attributes[fmt::format("{}.{}", architecture_of(catalog), key)];
  return (value.is_array() && value.size() > 0 ? value.item(0) : value).as_unsigned();
}

std::uint64_t layer_count(const Catalog& catalog) {
  std::uint64_t named = 0;
  for (const TensorInfo& tensor : catalog.tensors) {
    if (const auto layer = layer_of(tensor.name)) {
      named = std::max(named, std::uint64_t{*layer} + 1);
    }
  }
  return hyperparameter(catalog, "block_count").value_or(named);
}

// What all places of a model have in common.
Place model_facts(const Catalog& catalog) {
  const std::string_view architecture = architecture_of(catalog);
  const std::uint64_t heads = hyperparameter(catalog, "attention.head_count").value_or(0);
  const std::uint64_t kv_heads = hyperparameter(catalog, "attention.head_count_kv").value_or(heads);
  // llama.cpp knows a 70B model by its 80 layers; a llama with no shared heads is the older 65B.
  constexpr std::array<std::string_view, 4> others_of_70b{"deci", "olmo", "qwen2", "qwen2vl"};
  const bool llama = architecture == "llama" || architecture == "llama-embed";
  const bool has_70b =
      llama ? heads != kv_heads : std::ranges::count(others_of_70b, architecture) > 0;
  return {.falcon = architecture == "falcon",
          .eight_experts = hyperparameter(catalog, "expert_count") == 8U,
          .grouped_queries = kv_heads > 0 && heads / kv_heads >= 4,
          .size_70b = has_70b && layer_count(catalog) == 80};
}

std::vector<Role> roles_of(const Catalog& catalog) {
  const bool tied = std::ranges::count(catalog.tensors, "output.weight", &TensorInfo::name) == 0;
  std::vector<Role> roles;
  for (const TensorInfo& tensor : catalog.tensors) {
    const auto* naming = std::ranges::find_if(
        namings, [&](const auto& row) { return glob_matches(row.glob, tensor.name); });
    const Role unnamed = tied && is_embedding(tensor.name) ? Role::Output : Role::Other;
    roles.push_back(naming == namings.end() ? unnamed : naming->role);
  }
  return roles;
}

// Positions in the catalog, by layer and then by name.
std::vector<std::size_t> layer_order(const Catalog& catalog) {
  std::vector<std::size_t> order(catalog.tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const std::string_view name = catalog.tensors[i].name;
    return std::pair(layer_of(name), name);
  });
  return order;
}

}  // namespace

bool has_gguf_names(const Catalog& catalog) {
  return std::ranges::any_of(catalog.tensors, [](const TensorInfo& tensor) {
    return layer_of(tensor.name) || is_embedding(tensor.name) ||
           glob_matches("*.blk.[0-9]*", tensor.name);
  });
}

std::vector<std::optional<Place>> places_of(const Catalog& catalog) {
  const Place facts = model_facts(catalog);
  const std::vector<Role> roles = roles_of(catalog);
  const std::uint64_t layers = layer_count(catalog);
  const auto values = static_cast<std::uint64_t>(std::ranges::count(roles, Role::AttnV));
  // With experts, a layer may have several ffn_down matrices.
  const bool by_name = hyperparameter(catalog, "expert_count") > 1U;
  std::map<Role, std::uint64_t> seen;
  std::vector<std::optional<Place>> places(roles.size());
  for (const std::size_t i : layer_order(catalog)) {
    const TensorInfo& tensor = catalog.tensors[i];
    if (is_eligible(tensor)) {
      Place& place = places[i].emplace(facts);
      place.role = roles[i];
      place.index = seen[place.role]++;
      place.count = place.role == Role::AttnV ? values : layers;
      place.stacked = tensor.shape.size() > 2 && tensor.shape[tensor.shape.size() - 3] > 1;
      if (by_name && place.role == Role::FfnDown) {
        place.index = layer_of(tensor.name).value_or(0);
      }
    }
  }
  return places;
}

}  // namespace zt::recipes
