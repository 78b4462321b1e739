// The keys that llama.cpp reads, with their types.
#pragma once

#include "zt/sdk/host.hpp"

namespace zt::common {

// The kind of the key's value or of its items; ZT_KIND_NULL if the key is not known.
zt_kind known_kind(std::string_view key, std::string_view architecture);

}  // namespace zt::common
