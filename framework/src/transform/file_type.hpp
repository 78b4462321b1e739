// GGUF's statement of a model's type.
#pragma once

#include "zt/catalog.hpp"

namespace zt {

// The type that most elements of the matrices have, or of all tensors if there is no matrix.
std::string_view main_type(std::span<const TensorInfo> tensors);

// Brings general.file_type and general.quantization_version in line with the tensors, which were
// `before`. A recipe gives its own file type.
void update_file_type(Catalog& catalog, std::span<const TensorInfo> before,
                      std::optional<std::uint32_t> recipe_file_type);

}  // namespace zt
