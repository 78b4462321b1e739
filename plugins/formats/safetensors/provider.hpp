// Reads Safetensors.
#pragma once

#include "zt/sdk/provider.hpp"

namespace zt::safetensors {

sdk::Provider provider();

}  // namespace zt::safetensors
