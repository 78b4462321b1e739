// The values of zt_runtime.hyperparameters.
#pragma once

#include "zt/sdk/value.hpp"

namespace zt::common {

enum class ValueSort : std::uint8_t { Text, Count, Real };

// Null for a value of another sort. An array with an item for each layer stays one only if they
// differ.
sdk::Value as_hyperparameter(const sdk::Value& value, ValueSort sort);

}  // namespace zt::common
