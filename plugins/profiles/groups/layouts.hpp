// The code of the two layouts. The host has applied their rules before it calls any.
#pragma once

#include "zt/sdk/layout.hpp"

namespace zt::groups {

sdk::Layout mx();
sdk::Layout quant_group();

// An integer option, which must be at least `least`.
inline std::uint64_t size_option(const sdk::Value& options, const char* name, std::int64_t least) {
  const std::int64_t size = options[name].as_signed();
  if (size < least) {
    sdk::Error error(ZT_ERROR_INVALID_INPUT, sdk::concat("the option ", name, " is ", size,
                                                         ", but must be at least ", least));
    error.rule = "Usage";
    throw sdk::Error(std::move(error));
  }
  return size;
}

}  // namespace zt::groups
