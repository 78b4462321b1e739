// Reads bytes that lie as (groups, a, b, run) in the order (groups, b, a, run).
#pragma once

#include <deque>
#include <mutex>

#include "zt/sdk/source.hpp"

namespace zt::common {

// The last few tiles of all the swapped tensors of one conversion. A tile of a transposed matrix
// takes a read from each of the input's rows, so it is larger than what a caller asks for at once.
class TileCache {
 public:
  struct Tile {
    const void* owner = nullptr;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::mutex mutex;
    std::vector<std::byte> bytes;  // empty until it is filled, under the mutex
  };

  TileCache(std::uint64_t largest_tile, std::uint64_t capacity)
      : largest_tile_(largest_tile), capacity_(capacity) {}

  std::uint64_t largest_tile() const { return largest_tile_; }
  std::shared_ptr<Tile> find_or_add(const void* owner, std::uint64_t start, std::uint64_t size);
  void forget(const void* owner);

 private:
  std::uint64_t largest_tile_;
  std::uint64_t capacity_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Tile>> tiles_;  // the last used first
};

// It is safe from many threads.
class SwappedReader {
 public:
  // `input` has one part, and `run` is in bytes.
  SwappedReader(sdk::TensorHandle input, std::uint64_t a, std::uint64_t b, std::uint64_t run,
                std::shared_ptr<TileCache> cache);
  SwappedReader(const SwappedReader&) = delete;
  SwappedReader& operator=(const SwappedReader&) = delete;
  ~SwappedReader() { cache_->forget(this); }

  void read(std::uint64_t offset, sdk::MutableBytes out) const;

 private:
  void fill(std::uint64_t start, sdk::MutableBytes tile) const;

  sdk::TensorHandle input_;
  std::uint64_t a_;
  std::uint64_t b_;
  std::uint64_t run_;
  std::uint64_t group_bytes_;
  std::uint64_t tile_bytes_;  // whole groups, or some of a group's b lines of a runs
  std::shared_ptr<TileCache> cache_;
};

}  // namespace zt::common
