// Expiring old commits, and collecting the garbage.
#pragma once

#include "icechunk/repository/repository.hpp"

namespace zt::icechunk {

// As zt_history.prune.
sdk::Value prune_history(Repository repository, std::uint64_t keep, bool dry_run);

}  // namespace zt::icechunk
