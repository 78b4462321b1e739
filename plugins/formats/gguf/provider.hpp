// Reads GGUF.
#pragma once

#include "zt/sdk/provider.hpp"

namespace zt::gguf {

sdk::Provider provider();

}  // namespace zt::gguf
