// The limit on how much more a checkpoint's tensors hold than its files do.
#pragma once

#include "zt/context.hpp"

namespace zt {

// For a catalog that was read from files, and validated. Marks the tensors that are past
// Limits::expanded_bytes as unreadable, so that they are still listed.
void limit_expansion(const Context& context, Catalog& catalog);

}  // namespace zt
