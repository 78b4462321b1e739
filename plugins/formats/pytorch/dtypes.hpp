// PyTorch's element types, by the two names that a pickle has for them.
#pragma once

#include "common/stored_array.hpp"

namespace zt::pytorch {

// PyTorch counts two of these as one element.
inline constexpr std::string_view pair_type = "f4_e2m1";

// "torch.float8_e4m3fn". Null for one that the vocabulary lacks.
const common::ElementType* find_dtype(std::string_view global);

// "torch.FloatStorage". Refuses an unknown one, without whose width the plain form cannot be read.
const common::ElementType& storage_type(std::string_view global);

}  // namespace zt::pytorch
