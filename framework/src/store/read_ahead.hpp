// Stores where every read costs a round trip, and telling them what will be read.
#pragma once

#include <functional>

#include "store/range_cache.hpp"

namespace zt {

// Puts a cache before `remote`, whose first bytes are `head`. `interrupt` makes the reads that are
// still on their way fail soon; it is called when the result is destroyed.
std::shared_ptr<const Store> cache_store(std::unique_ptr<const Store> remote, ByteSpan head,
                                         std::function<void()> interrupt);

// While it lives, cached stores fetch its ranges ahead of their readers. Other stores are left
// alone.
class ReadAhead {
 public:
  ReadAhead() = default;
  ReadAhead(const ReadAhead&) = delete;
  ~ReadAhead();

  // The first `most` bytes of `location` will be read after those that were added before.
  void add(const Location& location, std::uint64_t most);
  void start();

 private:
  void end_batch();

  std::shared_ptr<RangeCache> cache_;  // null until a cached store is added
  std::set<std::shared_ptr<const Store>> stores_;
  RangeCache::Plan plan_;
  std::vector<StoreRange> batch_;
  std::uint64_t batched_ = 0;  // bytes
};

}  // namespace zt
