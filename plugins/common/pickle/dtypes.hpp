// PyTorch's element types, by the two names that a pickle has for them.
#pragma once

#include "common/stored_array.hpp"

namespace zt::pickle {

// PyTorch counts two of these as one element.
inline constexpr std::string_view pair_type = "f4_e2m1";

// "torch.float8_e4m3fn". Null for one that the vocabulary lacks.
const common::ElementType* find_dtype(std::string_view global);

struct TorchType {
  common::ElementType type;
  std::string_view storage_class{};  // newer types have none, and use untyped storages
};

// "torch.FloatStorage". Null for an unknown one.
const TorchType* find_storage_class(std::string_view global);
// The same, but refuses an unknown one, without whose width the older forms cannot be read.
const TorchType& storage_class(std::string_view global);

// For writing. Null if PyTorch has no such type.
const TorchType* torch_type_of(const sdk::Part& part);

}  // namespace zt::pickle
