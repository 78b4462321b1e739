// llama.cpp's mixtures of types, such as q4_k_m, and the keys that say which one a model has.
#pragma once

#include "zt/sdk/runtime.hpp"

namespace zt::llama_cpp {

// q3_k, q4_k and q5_k stand for their _m mixtures on a model with GGUF's tensor names, as in
// llama-quantize, and are layouts elsewhere.
std::vector<sdk::Recipe> all_recipes();

// Its layout, or the type of its elements if it is dense.
std::string_view type_of(const sdk::Tensor& tensor);

// The general.file_type that a recipe gives; nothing for another runtime's.
std::optional<std::uint32_t> file_type_of_recipe(std::string_view name);
// That of a model whose matrices mostly have this layout or float dtype.
std::optional<std::uint32_t> file_type_of(std::string_view type);

// general.file_type and general.quantization_version, for a new model that has some ggml blocks.
sdk::Value::Entries block_type_keys(std::span<const sdk::TensorHandle> tensors);

// Keeps general.file_type and general.quantization_version true.
void update_file_type(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after,
                      const sdk::Change& change, const sdk::Edit& edit);

}  // namespace zt::llama_cpp
