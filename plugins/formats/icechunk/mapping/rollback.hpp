// A commit that has the content of an earlier one, and shares all its files.
#pragma once

#include "icechunk/repository/draft.hpp"

namespace zt::icechunk {

// The nodes keep their ids and manifests, so their digests still hold.
Draft draft_of_rollback(const Repository& repository, const Snapshot& parent, Snapshot earlier);

// A noun phrase for the nodes of `parent` that another program wrote and `earlier` lacks, or
// nothing.
std::string dropped_by_rollback(const sdk::Job& job, const Nodes& parent, const Nodes& earlier);

}  // namespace zt::icechunk
