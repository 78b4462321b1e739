#include "llama_cpp/recipes.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "common/runtime/gguf_names.hpp"
#include "llama_cpp/recipe_matrices.hpp"

namespace zt::llama_cpp {
namespace {

using recipes::Matrix;
using recipes::Recipe;
using recipes::Role;

constexpr const char* short_names[] = {"q3_k", "q4_k", "q5_k"};

constexpr std::uint32_t nvfp4_file_type = 39;  // which no recipe gives

// A layout's id, or a float dtype.
std::string profile_of(std::string_view type) {
  return sdk::parse_dtype(type) ? std::string(type) : sdk::concat("gguf.", type, "/1");
}

const Recipe* find_recipe(std::string_view name) {
  const auto* found = std::ranges::find_if(recipes::all, [&](const Recipe& recipe) {
    return recipe.name == name || recipe.name == sdk::concat(name, "_m");
  });
  return found == recipes::all.end() ? nullptr : found;
}

bool covers(const recipes::Rule& rule, const Recipe& recipe) {
  return rule.recipes.empty() || common::any_glob_matches(rule.recipes, recipe.name);
}

std::string_view preferred_type(const Recipe& recipe, const Matrix& matrix) {
  for (const recipes::Rule& rule : recipes::rules) {
    if ((rule.role == Role::Any || rule.role == matrix.role) && rule.when(matrix) &&
        rule.and_when(matrix) && covers(rule, recipe)) {
      return rule.type == recipes::usual ? recipe.type : rule.type;
    }
  }
  return recipe.type;
}

std::string_view type_for_rows(std::string_view type, std::uint64_t row) {
  if (row % 32 != 0 && !sdk::parse_dtype(type)) {
    return "f16";
  }
  for (const auto& [types, block, instead] : recipes::fallbacks) {
    if (row % block != 0 && common::any_glob_matches(types, type)) {
      return instead;
    }
  }
  return type;
}

void warn_of_misfits(const sdk::Job& job, std::string_view name, std::vector<std::string> misfits) {
  const std::size_t shown = std::min<std::size_t>(misfits.size(), 3);
  const std::size_t more = misfits.size() - shown;
  misfits.resize(shown);
  job.warn(name, ": tensors whose rows do not fit its blocks get a wider type: ",
           absl::StrJoin(misfits, ", "), more > 0 ? sdk::concat(" and ", more, " more") : "");
}

std::optional<std::vector<sdk::Choice>> choose(std::string_view name, const sdk::Job& job,
                                               const sdk::Source& source) {
  const Recipe& recipe = *find_recipe(name);
  const std::vector<sdk::TensorHandle> tensors = source.tensors();
  if (!common::has_gguf_names(tensors)) {
    if (name != recipe.name) {
      return std::nullopt;
    }
    sdk::fail({sdk::parse_dtype(name) ? "cast" : "quantize", profile_of(recipe.type)},
              ZT_ERROR_INVALID_INPUT, "the recipe ", name,
              " chooses types by GGUF's tensor names, such as blk.0.attn_v.weight, and this model "
              "has none; give it those names, or use one type");
  }
  const auto matrices = recipes::matrices_of(source.attributes(), tensors);
  std::vector<sdk::Choice> choices(tensors.size());
  std::vector<std::string> misfits;
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    if (matrices[i]) {
      const std::string_view preferred = preferred_type(recipe, *matrices[i]);
      const std::string_view type = type_for_rows(preferred, tensors[i].row_length());
      if (type != preferred) {
        misfits.push_back(tensors[i]->name);
      }
      const Role role = matrices[i]->role;
      choices[i].profile = profile_of(type) == tensors[i]->layout ? "" : profile_of(type);
      choices[i].needs_importance = role != Role::Output && role != Role::Embedding &&
                                    recipes::needs_importance(recipe.name, type);
    }
  }
  if (!misfits.empty()) {
    warn_of_misfits(job, name, std::move(misfits));
  }
  return choices;
}

}  // namespace

std::vector<sdk::Recipe> all_recipes() {
  std::vector<sdk::Recipe> all;
  const auto add = [&](const char* name) {
    all.push_back({.name = name, .choose = std::bind_front(choose, name)});
  };
  std::ranges::for_each(recipes::all, add, &Recipe::name);
  std::ranges::for_each(short_names, add);
  return all;
}

std::optional<std::uint32_t> file_type_of_recipe(std::string_view name) {
  const Recipe* recipe = find_recipe(name);
  return recipe != nullptr ? std::optional(recipe->file_type) : std::nullopt;
}

std::optional<std::uint32_t> file_type_of(std::string_view type) {
  std::optional<std::uint32_t> found;
  for (const Recipe& recipe : recipes::all) {
    if (profile_of(recipe.name) == type) {
      return recipe.file_type;
    }
    found = profile_of(recipe.type) == type ? recipe.file_type : found;
  }
  return type == profile_of("nvfp4") ? nvfp4_file_type : found;
}

}  // namespace zt::llama_cpp
