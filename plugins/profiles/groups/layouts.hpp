// The code of the two layouts. The host has applied their descriptors before it calls any.
#pragma once

#include "zt/sdk/layout.hpp"

namespace zt::groups {

sdk::Layout mx();
sdk::Layout quant_group();

// The rules that the descriptors cannot state.
void check_mx(const sdk::Tensor& tensor);
void check_quant_group(const sdk::Tensor& tensor);

}  // namespace zt::groups
