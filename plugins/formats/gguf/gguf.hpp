// Reads and writes GGUF.
#pragma once

#include "zt/sdk/provider.hpp"
#include "zt/sdk/sink.hpp"

namespace zt::gguf {

sdk::Provider provider();
sdk::Sink sink();

}  // namespace zt::gguf
