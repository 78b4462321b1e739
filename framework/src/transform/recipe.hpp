// llama.cpp's mixtures of types, such as q4_k_m.
#pragma once

#include "zt/context.hpp"

namespace zt {

// Whether `name`, given without a glob, means a recipe. q3_k, q4_k and q5_k stand for their _m
// mixtures on a model with GGUF's tensor names, as in llama-quantize, and are layouts elsewhere.
bool is_recipe(std::string_view name, const Catalog& catalog);

struct RecipePlan {
  // For each tensor of the catalog: a layout's id, a float dtype's name where the recipe falls back
  // to one, or nothing to leave the tensor as it is.
  std::vector<std::string> targets{};
  std::uint32_t file_type = 0;  // for general.file_type
  std::string name{};
};

// Refuses a model without GGUF's tensor names, saying why.
RecipePlan plan_recipe(const Context& context, const Catalog& catalog, std::string_view name);

// The general.file_type of a model whose matrices mostly have this layout or float dtype.
std::optional<std::uint32_t> file_type_of(std::string_view target);

}  // namespace zt
