// Enforcing Limits.
#pragma once

#include "zt/limits.hpp"

namespace zt {

// In the order of zt_limit, and then those that only the host applies.
enum class Limit : std::uint8_t {
  Tensors,
  Keys,
  StringBytes,
  ArrayItems,
  MetadataBytes,
  Rank,
  Depth,
  DecodedBytes,
  ScratchBytes,
  ExpandedBytes,
};

std::uint64_t limit_of(const Limits& limits, Limit limit);
// LimitExceeded, with the remedy that raises the limit. `what` names the thing that was counted.
void check_limit(const Limits& limits, Limit limit, std::uint64_t amount, std::string_view what);

}  // namespace zt
