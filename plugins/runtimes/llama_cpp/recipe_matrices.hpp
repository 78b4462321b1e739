// Reads from a model what the rules of a recipe ask about it.
#pragma once

#include "llama_cpp/recipe_table.hpp"
#include "zt/sdk/source.hpp"

namespace zt::llama_cpp::recipes {

// N of "blk.N.".
std::optional<std::uint32_t> layer_of(std::string_view name);
// The key ARCHITECTURE.KEY. Of a value that is given for each layer, the first layer's.
std::uint64_t number_of(const sdk::Value& attributes, std::string_view key, std::uint64_t fallback);
// Whether recipes quantize it.
bool is_eligible(const sdk::Tensor& tensor);

// One for each tensor; nothing for those that recipes leave alone.
std::vector<std::optional<Matrix>> matrices_of(const sdk::Value& attributes,
                                               std::span<const sdk::TensorHandle> tensors);

}  // namespace zt::llama_cpp::recipes
