// Reads and writes Safetensors.
#pragma once

#include "zt/sdk/provider.hpp"
#include "zt/sdk/sink.hpp"

namespace zt::safetensors {

sdk::Provider provider();
sdk::Sink sink();

}  // namespace zt::safetensors
