// Turns the bytes of a model into the chunks of a draft.
#pragma once

#include "icechunk/mapping/tree.hpp"
#include "icechunk/repository/transaction.hpp"

namespace zt::icechunk {

// Writes each array's chunks, manifests and digest, and logs the chunks that differ from the
// parent's. A chunk that the parent has at the same place is not written again, nor one that
// the transaction's source has. Gives the URLs that were referred to.
VirtualFiles fill_arrays(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output,
                         const TreeOptions& options, std::span<const PartArray> arrays,
                         Transaction& transaction, Draft& draft);

}  // namespace zt::icechunk
