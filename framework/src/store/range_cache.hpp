// Turns many small reads of remote stores into few large ones that overlap in time.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "store/block_cache.hpp"

namespace zt {

// Safe to use from many threads. Its own threads start when there is something to read ahead.
class RangeCache {
 public:
  // Ranges in the order in which they will be read, none longer than a block.
  struct Plan {
    std::vector<StoreRange> ranges;
    std::size_t next = 0;
  };

  // The one that all open stores share, so that its bound on memory holds however many they are.
  static std::shared_ptr<RangeCache> shared();
  ~RangeCache();

  void read(const Store& store, std::uint64_t offset, MutableByteSpan out);
  void keep_head(const Store& store, ByteSpan head);
  void prefetch(const StoreRange& range);
  // Returns once no thread reads from the store.
  void forget(const Store& store);

  // The plan and its stores must live until leave().
  void follow(Plan& plan);
  void leave(const Plan& plan);

 private:
  using Block = BlockCache::Block;
  using Lock = std::unique_lock<std::mutex>;

  Block add(const StoreRange& range, std::uint64_t run);
  Block add_missing(const StoreRange& wanted);
  void read_on(const CacheBlock& block, std::uint64_t wanted_end);
  void guess(const StoreRange& range, std::uint64_t run);
  void advance_plans();

  void enqueue(const Block& block);
  void fetch(Lock& lock, CacheBlock& block);
  void complete(Lock& lock, CacheBlock& block);
  void work();

  std::mutex mutex_;
  BlockCache blocks_;
  std::vector<Plan*> plans_;
  std::deque<std::weak_ptr<CacheBlock>> queue_;
  std::multiset<const Store*> busy_;  // one entry for each request on its way
  std::condition_variable queued_;
  std::condition_variable fetched_;
  std::vector<std::thread> threads_;
  std::size_t idle_ = 0;
  bool closing_ = false;
};

}  // namespace zt
