// The nodes of a commit's parent that the model does not name.
#pragma once

#include "icechunk/format/snapshot.hpp"
#include "zt/sdk/sink.hpp"

namespace zt::icechunk {

// Adds to `nodes`, which hold `model`, those of `parent` that stay: with `keep_all`, each that has
// a place, and the root's attributes; else the groups that the model's paths go through. Gives a
// noun phrase for what the commit would drop unasked, or nothing.
std::string keep_parent_nodes(const sdk::Job& job, const sdk::Model& model, const Nodes& parent,
                              Nodes& nodes, bool keep_all);

}  // namespace zt::icechunk
