#include "transform/recipe.hpp"

#include <algorithm>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "transform/recipe_places.hpp"

namespace zt {
namespace {

using recipes::Place;
using recipes::Recipe;
using recipes::Role;

std::string layout_of(std::string_view type) { return fmt::format("gguf.{}/1", type); }

const Recipe* find_recipe(std::string_view name) {
  const auto* found = std::ranges::find(recipes::all, name, &Recipe::name);
  return found == recipes::all.end() ? nullptr : found;
}

const Recipe* find_recipe_or_alias(std::string_view name) {
  const Recipe* exact = find_recipe(to_lower(name));
  return exact != nullptr ? exact : find_recipe(to_lower(name) + "_m");
}

bool covers(const recipes::Rule& rule, const Recipe& recipe) {
  return rule.recipes.empty() ||
         fmt::format(" {} ", rule.recipes).find(fmt::format(" {} ", recipe.name)) !=
             std::string::npos;
}

std::string_view preferred_type(const Recipe& recipe, const Place& place) {
  for (const recipes::Rule& rule : recipes::rules) {
    if ((rule.role == Role::Any || rule.role == place.role) && rule.when(place) &&
        rule.and_when(place) && covers(rule, recipe)) {
      return rule.type;
    }
  }
  return recipe.type;
}

std::string target_for_rows(std::string_view type, std::uint64_t row) {
  const auto* fallback = std::ranges::find(recipes::fallbacks, type, &recipes::Fallback::type);
  if (row % 32 != 0) {
    return "f16";
  }
  return layout_of(row % 256 != 0 && fallback != recipes::fallbacks.end() ? fallback->instead
                                                                          : type);
}

}  // namespace

bool is_recipe(std::string_view name, const Catalog& catalog) {
  return find_recipe(to_lower(name)) != nullptr ||
         (find_recipe_or_alias(name) != nullptr && recipes::has_gguf_names(catalog));
}

RecipePlan plan_recipe(const Context& context, const Catalog& catalog, std::string_view name) {
  const Recipe* recipe = find_recipe_or_alias(name);
  if (recipe == nullptr) {
    fail(ErrorKind::NotFound, "there is no recipe '{}'", name);
  }
  if (!recipes::has_gguf_names(catalog)) {
    fail(
        ErrorKind::InvalidInput,
        "the recipe {} chooses types by GGUF's tensor names, such as blk.0.attn_v.weight, and this "
        "model has none; give it those names, or use one type with --quantize {}",
        name, layout_of(recipe->type));
  }
  RecipePlan plan{std::vector<std::string>(catalog.tensors.size()), recipe->file_type,
                  std::string(recipe->name)};
  const auto places = recipes::places_of(catalog);
  std::vector<std::string> misfits;
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i]) {
      const TensorInfo& tensor = catalog.tensors[i];
      const std::string_view type = preferred_type(*recipe, *places[i]);
      const std::string target = target_for_rows(type, tensor.shape.back());
      if (target != layout_of(type)) {
        misfits.push_back(tensor.name);
      }
      plan.targets[i] = target == tensor.layout ? "" : target;
    }
  }
  if (!misfits.empty()) {
    warn(context, fmt::format("{}: tensors whose rows do not fit its blocks get a wider type: {}",
                              name, join(misfits, 3)));
  }
  return plan;
}

std::optional<std::uint32_t> file_type_of(std::string_view target) {
  for (const auto& [dtype, file_type] : {std::pair("f32", 0U), {"f16", 1U}, {"bf16", 32U}}) {
    if (target == dtype) {
      return file_type;
    }
  }
  const auto found = std::find_if(recipes::all.rbegin(), recipes::all.rend(),
                                  [&](const Recipe& row) { return layout_of(row.type) == target; });
  return found == recipes::all.rend() ? std::nullopt : std::optional(found->file_type);
}

}  // namespace zt
