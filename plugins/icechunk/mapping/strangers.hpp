// The nodes of a commit's parent that the model does not name.
#pragma once

#include "icechunk/format/snapshot.hpp"

namespace zt::icechunk {

// Adds to `nodes` those of `parent` that stay: with `keep_all`, each that has a place, and else the
// groups of other programs that the model's paths go through. Gives a noun phrase for what other
// programs wrote and the commit would drop, or nothing.
std::string carry_over(const sdk::Job& job, const Nodes& parent, Nodes& nodes, bool keep_all);

}  // namespace zt::icechunk
