// What a model's metadata says about the type of its weights.
#pragma once

#include "vocab/elements.hpp"
#include "zt/context.hpp"

namespace zt {

// Refuses a model whose scales are in other tensors than the weights that they scale, such as an
// FP8, GPTQ or AWQ checkpoint, naming the scheme. `flag` is what the user asked for.
void refuse_detached_scales(const Context& context, const Catalog& catalog, std::string_view flag);

// Sets the dtype that each attached config.json states, and changes no other byte of it.
void set_config_dtype(const Context& context, Catalog& catalog, const ElementType& type);

// Brings general.file_type and general.quantization_version in line with the tensors, which were
// `before`. A recipe gives its own file type.
void update_file_type(Catalog& catalog, std::span<const TensorInfo> before,
                      std::optional<std::uint32_t> recipe_file_type);

}  // namespace zt
