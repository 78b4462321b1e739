// Transposing the packed matrices of one model, with a cache that they share.
#pragma once

#include "common/scaled/tensors.hpp"
#include "common/swapped_reader.hpp"

namespace zt::scaled {

// Each input has one part, with any number of matrices. A result is a vector of bytes.
class Transposer {
 public:
  // Where in a word of eight codes each one lies, from the lowest bits up.
  using Order = std::array<std::uint8_t, 8>;
  static constexpr Order in_order = {0, 1, 2, 3, 4, 5, 6, 7};

  explicit Transposer(const sdk::Job& job);

  // Of items of the part's dtype.
  sdk::TensorHandle items(const sdk::TensorHandle& tensor, std::uint64_t rows,
                          std::uint64_t columns) const;
  // Of 4-bit codes. Both sides are multiples of 8.
  sdk::TensorHandle nibbles(const sdk::TensorHandle& tensor, std::uint64_t rows,
                            std::uint64_t columns, const Order& order = in_order) const;
  // A tensor for which is_mxfp4() holds, with both sides as above and its last two axes swapped.
  sdk::TensorHandle mxfp4(const sdk::TensorHandle& tensor) const;

 private:
  sdk::Job job_;
  std::shared_ptr<common::TileCache> cache_;
};

}  // namespace zt::scaled
