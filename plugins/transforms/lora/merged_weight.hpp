// A weight with a low-rank update added, computed by rows when it is read.
#pragma once

#include "common/peft/adapter.hpp"
#include "transforms/lora/recently_loaded.hpp"

namespace zt::lora {

// `base` is not empty, and the update's shapes fit it. A transposed one is [inputs, outputs].
sdk::TensorHandle merged_weight(const sdk::Job& job, const sdk::TensorHandle& base,
                                const Update& update, bool transposed,
                                std::shared_ptr<RecentlyLoaded> recent);

}  // namespace zt::lora
