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

#include "base/digest.hpp"
#include "zt/store.hpp"

namespace zt {

class CachedStore;

struct StoreRange {
  const CachedStore* store = nullptr;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t length() const { return end - begin; }
  auto operator<=>(const StoreRange&) const = default;
};

// The bytes of one request. Its first ones can be read while the rest arrive.
struct CacheBlock {
  enum class State : std::uint8_t { Queued, Fetching, Done };
  static constexpr std::uint64_t longest = 4U << 20;

  StoreRange range;
  std::shared_ptr<std::byte[]> bytes;  // null until the first arrive
  std::uint64_t filled = 0;            // while it is being fetched
  State state = State::Queued;
  std::exception_ptr error;
  std::uint64_t run = 0;  // bytes that were read in a row just before it
  bool planned = false;
  bool has_room = false;  // it may take memory
  bool dropped = false;
  std::uint64_t due = 0;  // by the count of bytes read; if it is unread then, it was a wrong guess
  std::condition_variable changed;
};

// How far a file's SHA-256 has come.
struct DigestCheck {
  std::mutex mutex;  // for the two below
  Hasher hasher{DigestAlgorithm::Sha256};
  std::string found;
  std::atomic<std::uint64_t> hashed = 0;   // bytes from the start
  std::atomic<std::uint64_t> planned = 0;  // how far plans will read it in its order
};

// A block is requested long before there is room for it: until then it is waiting, and TCP holds
// the sender back. It then counts as prefetched until it is first read, and is kept a little longer
// for its neighbours' sake. Each kind has a budget of its own. Not thread-safe.
class BlockCache {
 public:
  using Block = std::shared_ptr<CacheBlock>;
  static constexpr std::uint64_t waiting_budget = 104U << 20;
  static constexpr std::uint64_t prefetched_budget = 25U << 20;
  static constexpr std::uint64_t used_budget = 13U << 20;

  // One that holds the byte at `offset`, or null. Blocks may overlap.
  Block find(const CachedStore& store, std::uint64_t offset) const;
  bool takes_more() const { return waiting_.bytes < waiting_budget; }

  // Inserts a block that is not yet read, whether it is new or not.
  void insert_unread(const Block& block);
  // For a block that a reader needs now, whatever the budget.
  void give_room(const Block& block);
  // Notes that `count` of its bytes were read, and drops what is then over budget or overdue.
  void use(const Block& block, std::uint64_t count);

  void drop(const CacheBlock& block);
  // All blocks of a store, or with null all that plans asked for.
  void drop_all(const CachedStore* store);

 private:
  struct LruList {
    std::list<Block> blocks;  // the oldest first
    std::uint64_t bytes = 0;
  };

  void move_to(const Block& block, LruList& lru);
  void admit_waiting();

  std::map<StoreRange, std::pair<LruList*, std::list<Block>::iterator>> index_;
  LruList waiting_;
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
  // In the child of a fork() it is empty, and has no thread.
  static std::shared_ptr<RangeCache> shared();

  void read(const CachedStore& store, std::uint64_t offset, MutableByteSpan out);
  void keep_head(const CachedStore& store, ByteSpan head);
  void prefetch(const StoreRange& range);
  DigestCheck& digest_check(const CachedStore& store);
  // Returns once no thread reads from the store.
  void forget(const CachedStore& store);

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
  void await_room(CacheBlock& block, bool holds_connection);
  void receive(CacheBlock& block, bool early);
  void fetch(Lock& lock, CacheBlock& block);
  void await_bytes(Lock& lock, const Block& block, std::uint64_t count);
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  BlockCache blocks_;
  std::vector<Plan*> plans_;
  std::deque<std::weak_ptr<CacheBlock>> queue_;
  std::multiset<const CachedStore*> busy_;  // one entry for each request on its way
  std::map<const CachedStore*, DigestCheck> digest_checks_;
  std::condition_variable_any queued_;
  std::condition_variable fetched_;
  std::size_t waiting_readers_ = 0;
  std::atomic<std::uint64_t> received_ = 0;  // bytes
  std::uint64_t cautious_until_ = 0;         // until that many, only blocks with room are requested
  std::vector<std::jthread> threads_;
};

}  // namespace zt
