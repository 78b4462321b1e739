#include "compute/computed_part.hpp"

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "compute/blocks.hpp"

namespace zt {

void ComputedPart::read(std::uint64_t offset, MutableByteSpan out) const {
  const std::uint64_t most = ceil_div(values().batch(), block_elements_) * block_bytes_;
  in_tensor(values_.tensor->name, [&] {
    cut_into_blocks(Grid{length_, block_bytes_, most}, offset, out,
                    [&](std::uint64_t at, MutableByteSpan blocks) {
                      compute(at / block_bytes_ * block_elements_, blocks);
                    });
  });
}

// A worker then has a granule of the input to itself, unless that makes too large a piece.
std::uint64_t ComputedPart::granule() const {
  constexpr std::uint64_t largest = 4U << 20;
  const std::uint64_t blocks = ceil_div(values().granule(), block_elements_);
  return std::max<std::uint64_t>(std::min(blocks, largest / block_bytes_), 1) * block_bytes_;
}

}  // namespace zt
