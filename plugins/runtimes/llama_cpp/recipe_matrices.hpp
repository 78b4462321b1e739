// Reads from a model what the rules of a recipe ask about it.
#pragma once

#include "llama_cpp/recipe_table.hpp"
#include "zt/sdk/source.hpp"

namespace zt::llama_cpp::recipes {

// One for each tensor; nothing for those that recipes leave alone.
std::vector<std::optional<Matrix>> matrices_of(const sdk::Value& attributes,
                                               std::span<const sdk::TensorHandle> tensors);

}  // namespace zt::llama_cpp::recipes
