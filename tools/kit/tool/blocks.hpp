// Whether a block layout's code and its descriptor agree on sizes.
#pragma once

#include "zt/abi/profile.h"
#include "zt/value.hpp"

namespace zt::kit {

// Whether it has block callbacks, and only parts that are made of blocks. `description` is what
// Vocabulary::describe gives.
bool has_block_code(const zt_layout& layout, const Value& description);

// The callbacks must fill their output and touch nothing past it; an overrun crashes.
void check_block_sizes(const zt_layout& layout, const Value& description);

}  // namespace zt::kit
