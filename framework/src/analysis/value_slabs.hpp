// A tensor's values, cut into runs that a thread can hold.
#pragma once

#include <algorithm>

#include "base/checked.hpp"
#include "zt/catalog.hpp"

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
