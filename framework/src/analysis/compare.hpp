// Comparing tensors' contents, on all threads and in bounded memory.
#pragma once

#include "base/fail.hpp"
#include "base/part.hpp"
#include "pipeline/stream.hpp"
#include "zt/analysis.hpp"

namespace zt {

// Two parts of one length.
struct PartPair {
  StreamItem a{};
  StreamItem b{};
};

// For each pair, the offset of the first decoded byte that differs, if one does. Digests are
// neither trusted nor checked, so that damage shows as a difference.
std::vector<std::optional<std::uint64_t>> first_differences(const Context& context,
                                                            std::vector<PartPair> pairs);

// For tensors of one shape. Nothing if either has no values that its source can interpret.
std::optional<ValueError> value_error(const Context& context_a, const TensorInfo& a,
                                      const Context& context_b, const TensorInfo& b);

// How many of a tensor's values a thread holds at once.
inline constexpr std::uint64_t slab_length = 256U << 10;

}  // namespace zt
