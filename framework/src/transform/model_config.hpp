// What a model's config.json and tensor names say about the type of its weights.
#pragma once

#include "compute/elements.hpp"
#include "zt/context.hpp"

namespace zt {

// Refuses a model whose scales are in other tensors than the weights that they scale, such as an
// FP8, GPTQ or AWQ checkpoint, naming the scheme. `flag` is what the user asked for.
void refuse_detached_scales(const Context& context, const Catalog& catalog, std::string_view flag);

// Sets the dtype that each attached config.json states, and changes no other byte of it.
void set_config_dtype(const Context& context, Catalog& catalog, const ElementType& type);

}  // namespace zt
