// For calling the layers of the Icechunk plugin, which is linked in.
#pragma once

#include "bridge/services.hpp"
#include "fuzz/targets/harness.hpp"
#include "zt/sdk/job.hpp"

namespace zt::fuzz {

inline sdk::Job job() {
  static zt_job shared{context(), {}};
  return sdk::Job(&shared);
}

}  // namespace zt::fuzz
