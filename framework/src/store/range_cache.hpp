// Turns many small reads of remote stores into few large ones that overlap in time.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>

#include "zt/store.hpp"

namespace zt {

struct StoreRange {
  const Store* store = nullptr;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t length() const { return end - begin; }
};

// The bytes of one request.
struct CacheBlock {
  enum class State : std::uint8_t { Queued, Fetching, Done };
  static constexpr std::uint64_t longest = 2U << 20;

  StoreRange range;
  std::shared_ptr<std::byte[]> bytes;  // null while it is queued
  State state = State::Queued;
  std::exception_ptr error;
  std::uint64_t run = 0;  // bytes that were read in a row just before it
  bool planned = false;
};

// A block counts as prefetched until it is first read, and then is kept a little longer for its
// neighbours' sake. Each kind has a budget of its own, so neither crowds the other out. Not
// thread-safe.
class BlockCache {
 public:
  using Block = std::shared_ptr<CacheBlock>;
  static constexpr std::uint64_t prefetched_budget = 20U << 20;
  static constexpr std::uint64_t used_budget = 6U << 20;

  // One that holds the byte at `offset`, or null. Blocks may overlap.
  Block find(const Store& store, std::uint64_t offset) const;
  bool has_room(std::uint64_t length) const {
    return prefetched_.bytes + length <= prefetched_budget;
  }

  // Inserts a block that was prefetched and is not yet read, whether it is new or not.
  void insert_prefetched(const Block& block);
  // Notes that `count` of its bytes were read, and drops what is then over budget or overdue.
  void use(const Block& block, std::uint64_t count);

  void drop(const CacheBlock& block);
  void drop_all(const Store& store);
  void drop_planned();

 private:
  using Key = std::tuple<std::uintptr_t, std::uint64_t, std::uint64_t>;
  struct LruList {
    std::list<Block> blocks;  // the oldest first
    std::uint64_t bytes = 0;
  };
  struct Entry {
    LruList* lru = nullptr;
    std::list<Block>::iterator place;
    std::uint64_t since = 0;  // by clock_
  };

  static Key key_of(const StoreRange& range);
  void move_to(const Block& block, LruList& lru);

  std::map<Key, Entry> index_;
  LruList prefetched_;
  LruList used_;
  std::uint64_t clock_ = 0;  // bytes read
};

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
