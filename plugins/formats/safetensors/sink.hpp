// Writes Safetensors.
#pragma once

#include "zt/sdk/sink.hpp"

namespace zt::safetensors {

sdk::Sink sink();

}  // namespace zt::safetensors
