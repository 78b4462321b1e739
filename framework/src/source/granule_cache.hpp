// Decodes each granule once, however short the reads of it are.
#pragma once

#include "zt/context.hpp"

namespace zt {

// Puts one cache before the readers of all parts that are not computed and have none yet. It holds
// a granule that is read in part until all of it has been, or until Reader::finish(): in memory if
// there is room, or else in a scratch file, within Limits::scratch_bytes.
void add_granule_cache(const Limits& limits, Catalog& catalog);

}  // namespace zt
