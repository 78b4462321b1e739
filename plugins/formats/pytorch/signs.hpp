// PyTorch may note that a tensor is conjugated or negated, in place of changing its elements.
#pragma once

#include "pytorch/pickle.hpp"

namespace zt::pytorch {

// Applies the notes, a dict such as {"conj": True}, to the part. False for any that it cannot.
bool apply_signs(const Node& notes, const common::ElementType& type, sdk::Part& part);

}  // namespace zt::pytorch
