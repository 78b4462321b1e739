// A repository's history, as zt_history.log gives it.
#pragma once

#include "icechunk/repository/repository.hpp"

namespace zt::icechunk {

// Every commit, or only `tip` and its ancestors.
sdk::Value describe_history(const Repository& repository, const std::optional<SnapshotId>& tip);

}  // namespace zt::icechunk
