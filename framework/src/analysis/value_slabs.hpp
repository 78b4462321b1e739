// A tensor's values, cut into runs that a thread can hold.
#pragma once

#include <algorithm>

#include "base/checked.hpp"
#include "vocab/values.hpp"

namespace zt {

// For a shape that a Source has checked, or the end of one.
inline std::uint64_t elements_of(const TensorInfo& tensor) {
  std::uint64_t elements = 1;
  for (const std::uint64_t extent : tensor.shape) {
    elements *= extent;
  }
  return elements;
}

class ValueSlabs {
 public:
  // A slab is a whole number of the reader's batches.
  explicit ValueSlabs(const ValueReader& values)
      : elements_(elements_of(values.tensor())),
        slab_(ceil_div(least_slab, values.batch()) * values.batch()) {}

  std::uint64_t elements() const { return elements_; }
  std::uint64_t count() const { return ceil_div(elements_, slab_); }
  std::uint64_t first(std::uint64_t index) const { return index * slab_; }
  std::size_t size(std::uint64_t index) const { return std::min(slab_, elements_ - first(index)); }

 private:
  static constexpr std::uint64_t least_slab = 256U << 10;

  std::uint64_t elements_;
  std::uint64_t slab_;
};

}  // namespace zt
