// The YAML in which version 1 keeps its configuration.
#pragma once

#include "zt/sdk/job.hpp"

namespace zt::icechunk {

// A plain scalar is null, a boolean or else text. `!TAG VALUE` becomes the map {TAG: VALUE}, which
// is how version 2 stores a variant. Aliases are refused.
sdk::Value decode_yaml(const sdk::Job& job, std::string_view text);

}  // namespace zt::icechunk
