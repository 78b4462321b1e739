// Staging on a local disk.
#pragma once

#include "store/staging.hpp"
#include "zt/context.hpp"

namespace zt {

// `folder` and `shown` are empty or end in '/'; the second is the first's name in messages.
std::unique_ptr<Staging> stage_locally(const Context& context, std::string folder,
                                       std::string shown, const StagingOptions& options);

}  // namespace zt
