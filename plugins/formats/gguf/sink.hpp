// Writes GGUF.
#pragma once

#include "zt/sdk/sink.hpp"

namespace zt::gguf {

sdk::Sink sink();

}  // namespace zt::gguf
