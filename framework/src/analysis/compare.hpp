// Comparing tensors' contents, on all threads and in bounded memory.
#pragma once

#include <algorithm>

#include "base/fail.hpp"
#include "base/part.hpp"
#include "pipeline/stream.hpp"
#include "zt/analysis.hpp"
#include "zt/catalog.hpp"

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

// A tensor's values, cut into runs that a thread can hold.
class ValueSlabs {
 public:
  static constexpr std::uint64_t slab = 256U << 10;

  explicit ValueSlabs(const TensorInfo& tensor) : elements_(elements_of(tensor)) {}

  std::uint64_t elements() const { return elements_; }
  std::uint64_t count() const { return ceil_div(elements_, slab); }
  static std::uint64_t first(std::uint64_t index) { return index * slab; }
  std::size_t size(std::uint64_t index) const { return std::min(slab, elements_ - first(index)); }

 private:
  std::uint64_t elements_;
};

}  // namespace zt
