// diff --summary: what a change of type has saved, and what it has cost.
#pragma once

#include "request.hpp"
#include "zt/analysis.hpp"

namespace zt::cli {

// `differences` are those between the two.
void print_summary(const Request& request, const Source& a, const Source& b,
                   std::span<const Difference> differences);

}  // namespace zt::cli
