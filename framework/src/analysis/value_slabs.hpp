// A tensor's values, cut into runs that a thread can hold.
#pragma once

#include <algorithm>

#include "base/checked.hpp"
#include "zt/catalog.hpp"
#include "base/part.hpp"

namespace zt {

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
