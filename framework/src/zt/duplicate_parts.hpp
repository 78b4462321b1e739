// Finding parts with equal bytes, which share one blob.
#pragma once

#include "pipeline/stream.hpp"

namespace zt {

// For each part, the index of the first that has the same decoded bytes: its own if no earlier one
// has. Equality is confirmed on the bytes, and the cost is linear in them whatever they are.
std::vector<std::size_t> find_twins(const Context& context, std::span<const StreamItem> parts);

}  // namespace zt
