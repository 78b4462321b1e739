// A part whose bytes are computed from the values of another tensor.
#pragma once

#include "compute/values.hpp"

namespace zt {

// A tensor's values, with the tensor that they need alive.
struct OwnedValues {
  std::shared_ptr<const TensorInfo> tensor;
  std::shared_ptr<const ValueReader> reader;
};

// Every `block_elements` values give the next `block_bytes` of its `length`.
class ComputedPart : public Reader {
 public:
  ComputedPart(OwnedValues values, std::uint64_t block_elements, std::uint64_t block_bytes,
               std::uint64_t length)
      : values_(std::move(values)),
        block_elements_(block_elements),
        block_bytes_(block_bytes),
        length_(length) {}

  void read(std::uint64_t offset, MutableByteSpan out) const final;
  std::uint64_t granule() const final;
  bool sequential() const final { return values().sequential(); }
  void finish() const final { values().finish(); }

 protected:
  const ValueReader& values() const { return *values_.reader; }

 private:
  // Fills `out` with whole blocks, at most a batch of them, from element `first`.
  virtual void compute(std::uint64_t first, MutableByteSpan out) const = 0;

  OwnedValues values_;
  std::uint64_t block_elements_;
  std::uint64_t block_bytes_;
  std::uint64_t length_;
};

}  // namespace zt
