// The transform's one step: plans a change for each tensor, checks it, and describes the result.
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::lora {

void merge_adapter(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit);

}  // namespace zt::lora
