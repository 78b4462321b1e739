// PyTorch may note that a tensor is conjugated or negated, in place of changing its elements.
#pragma once

#include "common/pickle/pickle.hpp"

namespace zt::pickle {

// Applies the notes, a dict such as {"conj": True}, to the part. False for any that it cannot.
bool apply_signs(const Node& notes, const common::ElementType& type, sdk::Part& part);

}  // namespace zt::pickle
