// A tensor's values, cut into runs that a thread can hold.
#pragma once

#include <algorithm>

#include "base/checked.hpp"
#include "vocab/values.hpp"

namespace zt {

inline bool reads_in_order(const PartInfo& part) {
  return part.reader && part.reader->sequential();
}
inline bool reads_in_order(const TensorInfo& tensor) {
  return std::ranges::any_of(tensor.parts, [](const auto& part) { return reads_in_order(part); });
}

class ValueSlabs {
 public:
  // A Source has checked that the shape's product fits.
  explicit ValueSlabs(const TensorInfo& tensor) {
    for (const std::uint64_t extent : tensor.shape) {
      elements_ *= extent;
    }
  }

  std::uint64_t elements() const { return elements_; }
  std::uint64_t count() const { return ceil_div(elements_, slab_elements); }

  void read(const ValueReader& values, std::uint64_t slab, std::vector<float>& out) const {
    out.resize(std::min(slab_elements, elements_ - (slab * slab_elements)));
    values.read(slab * slab_elements, out);
  }

 private:
  static constexpr std::uint64_t slab_elements = 256U << 10;

  std::uint64_t elements_ = 1;
};

}  // namespace zt
