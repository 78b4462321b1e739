// Canonical form (specification, section 6.3).
#pragma once

#include "zt/manifest.hpp"

namespace zt {

// As the public function, for a file whose manifest was read already. It is null for a data shard.
std::vector<std::string> canonical_violations(const Store& file, const Manifest* manifest,
                                              const Context& context);

}  // namespace zt
