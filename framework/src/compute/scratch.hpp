// Short-lived buffers, and serving any range of what can only be computed in whole blocks.
#pragma once

#include <algorithm>

#include "zt/value.hpp"

namespace zt {

// Bytes of no set value, on a cache line's boundary. Each thread keeps its last few, since fresh
// pages for every piece would cost more than most of the arithmetic on them.
class Scratch {
 public:
  explicit Scratch(std::size_t size);
  ~Scratch();
  Scratch(Scratch&&) noexcept = default;
  Scratch& operator=(Scratch&&) = delete;

  MutableByteSpan bytes() const { return {reinterpret_cast<std::byte*>(lines_.data()), size_}; }
  std::span<float> floats() const {
    return {reinterpret_cast<float*>(lines_.data()), size_ / sizeof(float)};
  }

 private:
  struct alignas(64) CacheLine {
    CacheLine() {}  // so that a vector does not clear it
    std::byte bytes[64];
  };
  static thread_local std::vector<std::vector<CacheLine>> spare;

  mutable std::vector<CacheLine> lines_;
  std::size_t size_;
};

// All counts are in items: bytes or floats.
struct Grid {
  std::uint64_t total = 0;
  std::uint64_t block = 1;  // the last block may be shorter
  std::uint64_t most = 0;   // to compute at once, unless one block is more
};

// Fills `out` with the items from `first` on, which are within the total. `compute(first, items)`
// gets whole blocks: a piece of `out`, or scratch where the range starts or ends within a block.
template <class Item, class Compute>
void cut_into_blocks(const Grid& grid, std::uint64_t first, std::span<Item> out,
                     const Compute& compute) {
  const std::uint64_t step = std::max(grid.most / grid.block * grid.block, grid.block);
  while (!out.empty()) {
    const std::uint64_t skipped = first % grid.block;
    const bool to_the_end = first + out.size() == grid.total;
    const std::uint64_t whole = to_the_end ? out.size() : out.size() / grid.block * grid.block;
    std::size_t done = std::min(whole, step);
    if (skipped == 0 && done != 0) {
      compute(first, out.first(done));
    } else {
      const std::size_t count = std::min(grid.block, grid.total - (first - skipped));
      const Scratch scratch(count * sizeof(Item));
      const std::span block(reinterpret_cast<Item*>(scratch.bytes().data()), count);
      compute(first - skipped, block);
      done = std::min<std::size_t>(count - skipped, out.size());
      std::ranges::copy(block.subspan(skipped, done), out.begin());
    }
    first += done;
    out = out.subspan(done);
  }
}

}  // namespace zt
