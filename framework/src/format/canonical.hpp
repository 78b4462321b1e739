// Canonical form (specification, section 6.3).
#pragma once

#include "zt/manifest.hpp"

namespace zt {

// As the public function, for a file whose manifest was read already. It is null for a data shard.
std::vector<std::string> canonical_violations(const Store& file, const Manifest* manifest,
                                              const Context& context);

// Whether two ranges of a file hold the same bytes.
bool same_bytes(const Store& file, std::uint64_t first, std::uint64_t second, std::uint64_t length);

}  // namespace zt
