#include "store/range_cache.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "base/fail.hpp"
#include "store/read_ahead.hpp"

namespace zt {
namespace {

// Long blocks all take the same memory, so that one can have that of the last.
std::uint64_t capacity_for(std::uint64_t length) {
  return length > CacheBlock::longest / 4 * 3 ? CacheBlock::longest : length;
}

// With the rest of its last page, so that tiny blocks are bounded too.
std::uint64_t weight_of(const CacheBlock& block) {
  return capacity_for(block.range.length()) + 4096;
}

// For buffers of many sizes that pass between many threads, of which malloc would keep several
// times what is in use. One is kept for the next, since fresh pages cost as much as filling them.
std::shared_ptr<std::byte[]> allocate_pages(std::size_t wanted) {
  static std::atomic<void*> spare = nullptr;
  const std::size_t length = capacity_for(wanted);
  void* pages = length == CacheBlock::longest ? spare.exchange(nullptr) : nullptr;
  if (pages == nullptr) {
    pages = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  }
  if (pages == MAP_FAILED) {
    throw std::bad_alloc();
  }
  return {static_cast<std::byte*>(pages), [length](void* bytes) {
            if (void* unused = length == CacheBlock::longest ? spare.exchange(bytes) : bytes) {
              munmap(unused, length);
            }
          }};
}

constexpr std::size_t most_requests = 64;
// Fewer bytes than this take no less time.
constexpr std::uint64_t shortest_request = 64U << 10;
// A footer is read before the index that it ends.
constexpr std::uint64_t look_back = 16U << 10;
// While reads follow each other, a request is this many times as long as all before it.
constexpr std::uint64_t growth = 7;
// A shorter run may be a header, after which nothing more is wanted.
constexpr std::uint64_t long_run = 8U << 20;
// How far a reader can overtake its plan and still be recognized, in ranges.
constexpr std::size_t longest_skip = 64;
// Readers are woken in steps of this many bytes.
constexpr std::uint64_t wake_step = 512U << 10;
constexpr std::uint64_t cautious_bytes = 1U << 30;

}  // namespace

BlockCache::Block BlockCache::find(const CachedStore& store, std::uint64_t offset) const {
  const auto first = index_.lower_bound({&store, offset - std::min(offset, CacheBlock::longest)});
  for (auto at = index_.upper_bound({&store, offset, UINT64_MAX}); at != first;) {
    if (offset < (--at)->first.end) {
      return *at->second.second;
    }
  }
  return nullptr;
}

void BlockCache::move_to(const Block& block, LruList& lru) {
  drop(*block);
  block->dropped = false;
  block->has_room = &lru != &waiting_;
  block->due = clock_ + (block->has_room ? 0 : lru.bytes) + (4 * prefetched_budget);
  index_[block->range] = {&lru, lru.blocks.insert(lru.blocks.end(), block)};
  lru.bytes += weight_of(*block);
}

void BlockCache::admit_waiting() {
  while (!waiting_.blocks.empty() &&
         prefetched_.bytes + weight_of(*waiting_.blocks.front()) <= prefetched_budget) {
    give_room(Block(waiting_.blocks.front()));
  }
}

void BlockCache::insert_unread(const Block& block) {
  move_to(block, block->has_room ? prefetched_ : waiting_);
  admit_waiting();
}

void BlockCache::give_room(const Block& block) {
  if (!block->has_room) {
    move_to(block, prefetched_);
  }
}

void BlockCache::use(const Block& block, std::uint64_t count) {
  clock_ += count;
  move_to(block, used_);
  while (used_.bytes > used_budget) {
    drop(*used_.blocks.front());
  }
  for (const LruList* unread : {&prefetched_, &waiting_}) {
    while (!unread->blocks.empty() && unread->blocks.front()->due < clock_) {
      drop(*unread->blocks.front());
    }
  }
  admit_waiting();
}

void BlockCache::drop(const CacheBlock& block) {
  if (const auto node = index_.extract(block.range)) {
    const auto& [lru, place] = node.mapped();
    (*place)->dropped = true;
    (*place)->changed.notify_all();
    lru->bytes -= weight_of(block);
    lru->blocks.erase(place);
  }
}

void BlockCache::drop_all(const CachedStore* store) {
  const auto last = store != nullptr ? index_.upper_bound({store, UINT64_MAX}) : index_.end();
  for (auto at = index_.lower_bound({store}); at != last;) {
    const auto [lru, place] = (at++)->second;
    if (store != nullptr || ((*place)->planned && lru != &used_)) {
      drop(**place);
    }
  }
  admit_waiting();
}

std::shared_ptr<RangeCache> RangeCache::shared() {
  static std::mutex mutex;
  static std::weak_ptr<RangeCache> current;
  // The parent's state is not destroyed, since its threads and their locks are not in the child.
  const auto in_child = [] {
    if (const auto cache = current.lock()) {
      std::construct_at(cache.get());
    }
    mutex.unlock();
  };
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, in_child);
  const std::scoped_lock lock(mutex);
  auto cache = current.lock();
  if (!cache) {
    current = cache = std::make_shared<RangeCache>();
  }
  return cache;
}

void RangeCache::read(const CachedStore& store, std::uint64_t offset, MutableByteSpan out) {
  const std::uint64_t end = offset + out.size();
  for (std::uint64_t at = offset; at < end;) {
    Lock lock(mutex_);
    const Block found = blocks_.find(store, at);
    const Block block = found ? found : add_missing({&store, at, end});
    if (!block->planned) {
      read_on(*block, end);
    }
    const std::uint64_t count = std::min(end, block->range.end) - at;
    await_bytes(lock, block, at + count - block->range.begin);
    blocks_.use(block, count);
    advance_plans();
    lock.unlock();
    std::memcpy(&out[at - offset], block->bytes.get() + (at - block->range.begin), count);
    at += count;
  }
}

void RangeCache::keep_head(const CachedStore& store, ByteSpan head) {
  const std::scoped_lock lock(mutex_);
  const Block block = add({&store, 0, head.size()}, 0);
  block->bytes = allocate_pages(head.size());
  std::ranges::copy(head, block->bytes.get());
  block->state = CacheBlock::State::Done;
  blocks_.use(block, 0);
}

void RangeCache::prefetch(const StoreRange& range) {
  const std::scoped_lock lock(mutex_);
  guess(range, 0);
}

DigestCheck& RangeCache::digest_check(const CachedStore& store) {
  const std::scoped_lock lock(mutex_);
  return digest_checks_[&store];
}

void RangeCache::forget(const CachedStore& store) {
  Lock lock(mutex_);
  digest_checks_.erase(&store);
  blocks_.drop_all(&store);
  fetched_.wait(lock, [&] { return !busy_.contains(&store); });
}

void RangeCache::follow(Plan& plan) {
  const std::scoped_lock lock(mutex_);
  plans_.push_back(&plan);
  advance_plans();
}

void RangeCache::leave(const Plan& plan) {
  const std::scoped_lock lock(mutex_);
  std::erase(plans_, &plan);
  if (plans_.empty()) {
    blocks_.drop_all(nullptr);
  }
}

RangeCache::Block RangeCache::add(const StoreRange& range, std::uint64_t run) {
  auto block = std::make_shared<CacheBlock>();
  block->range = range;
  block->run = run;
  blocks_.insert_unread(block);
  return block;
}

// A block with the first byte of `wanted`, room or no room.
RangeCache::Block RangeCache::add_missing(const StoreRange& wanted) {
  const auto& [store, begin, end] = wanted;
  for (Plan* plan : plans_) {
    const std::size_t last = std::min(plan->next + longest_skip, plan->ranges.size());
    for (std::size_t i = plan->next; i < last; ++i) {
      if (const StoreRange& r = plan->ranges[i];
          r.store == store && r.begin <= begin && begin < r.end) {
        plan->next = i + 1;
        Block block = add(r, 0);
        block->planned = true;
        return block;
      }
    }
  }
  const Block before = begin > 0 ? blocks_.find(*store, begin - 1) : nullptr;
  if (!before && wanted.length() <= shortest_request - look_back) {
    const std::uint64_t stop =
        begin + std::min(shortest_request - look_back, store->size() - begin);
    return add({store, stop - std::min(stop, shortest_request), stop}, 0);
  }
  const std::uint64_t run = before ? before->run + before->range.length() : 0;
  const std::uint64_t length = std::max({wanted.length(), shortest_request, run * growth});
  return add({store, begin, begin + std::min({length, CacheBlock::longest, store->size() - begin})},
             run);
}

// Asks for the rest of a long read, and after a long run for what follows.
void RangeCache::read_on(const CacheBlock& block, std::uint64_t wanted_end) {
  const auto& [store, begin, end] = block.range;
  const std::uint64_t run = block.run + block.range.length();
  const std::uint64_t blocks = run < long_run ? 0 : run / 2 / CacheBlock::longest;
  const std::uint64_t ahead = std::min(blocks * CacheBlock::longest, store->size() - end);
  // With nothing to wait for, the reader itself asks for a short rest, and for more along with it.
  const bool imminent =
      block.state == CacheBlock::State::Done && wanted_end <= end + CacheBlock::longest;
  guess({store, end, std::max(imminent ? end : wanted_end, end + ahead)}, run);
}

void RangeCache::guess(const StoreRange& range, std::uint64_t run) {
  const std::uint64_t end = std::min(range.end, range.begin + BlockCache::waiting_budget);
  for (std::uint64_t at = range.begin; at < end && blocks_.takes_more();) {
    Block block = blocks_.find(*range.store, at);
    if (!block) {
      block = add({range.store, at, std::min(range.end, at + CacheBlock::longest)},
                  run + at - range.begin);
      enqueue(block);
    }
    at = block->range.end;
  }
}

void RangeCache::advance_plans() {
  for (Plan* plan : plans_) {
    while (plan->next < plan->ranges.size() && blocks_.takes_more()) {
      const StoreRange& range = plan->ranges[plan->next++];
      Block block = blocks_.find(*range.store, range.begin);
      if (block && block->range.end >= range.end) {
        blocks_.insert_unread(block);
      } else {
        block = add(range, 0);
        enqueue(block);
      }
      block->planned = true;
    }
  }
}

void RangeCache::enqueue(const Block& block) {
  queue_.push_back(block);
  queued_.notify_one();
  if (threads_.size() < std::min(queue_.size() + busy_.size(), most_requests)) {
    try {
      threads_.emplace_back(std::bind_front(&RangeCache::work, this));
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): its reader fetches it
    }
  }
}

// Throws Cancelled if the block is not wanted, or not over this connection. A server that serves
// few connections at once may let the block that a reader needs wait for those that wait here.
void RangeCache::await_room(CacheBlock& block, bool holds_connection) {
  Lock lock(mutex_);
  const auto is_decided = [&] { return block.has_room || block.dropped; };
  for (std::uint64_t before = received_;
       !block.changed.wait_for(lock, std::chrono::seconds(1), is_decided); before = received_) {
    if (holds_connection && waiting_readers_ > 0 && received_ == before) {
      cautious_until_ = received_ + cautious_bytes;
      break;
    }
  }
  if (!block.has_room) {
    fail(ErrorKind::Cancelled, "the bytes are no longer wanted");
  }
  lock.unlock();
  if (!block.bytes) {
    block.bytes = allocate_pages(block.range.length());
  }
}

// With `early`, it is requested before it has room.
void RangeCache::receive(CacheBlock& block, bool early) {
  const std::uint64_t length = block.range.length();
  std::uint64_t count = 0;
  const auto take = [&](ByteSpan bytes) {
    require_of_plugin(bytes.size() <= length - count, "the store's plugin sent too many bytes");
    if (!block.bytes) {
      await_room(block, true);
    }
    std::memcpy(block.bytes.get() + count, bytes.data(), bytes.size());
    count += bytes.size();
    received_ += bytes.size();
    if (count < length && count / wake_step != block.filled / wake_step) {
      const std::scoped_lock lock(mutex_);
      block.filled = count;
      block.changed.notify_all();
    }
  };
  if (early) {
    catch_error(ErrorKind::Cancelled,
                [&] { block.range.store->stream(block.range.begin, length, take); });
  }
  if (count < length) {
    await_room(block, false);
    block.range.store->fetch(block.range.begin + count,
                             {block.bytes.get() + count, length - count});
    received_ += length - count;
  }
}

void RangeCache::fetch(Lock& lock, CacheBlock& block) {
  block.state = CacheBlock::State::Fetching;
  const auto mark = busy_.insert(block.range.store);
  const bool early = block.has_room || received_ >= cautious_until_;
  lock.unlock();
  try {
    receive(block, early);
  } catch (...) {
    block.error = std::current_exception();
  }
  lock.lock();
  block.state = CacheBlock::State::Done;
  block.changed.notify_all();
  busy_.erase(mark);
  fetched_.notify_all();
}

// A reader does not wait in the queue. A failure is not kept, so a later read tries again.
void RangeCache::await_bytes(Lock& lock, const Block& block, std::uint64_t count) {
  blocks_.give_room(block);
  ++waiting_readers_;
  if (block->state == CacheBlock::State::Queued) {
    fetch(lock, *block);
  }
  block->changed.wait(
      lock, [&] { return block->filled >= count || block->state == CacheBlock::State::Done; });
  --waiting_readers_;
  if (block->filled < count && block->error) {
    blocks_.drop(*block);
    std::rethrow_exception(block->error);
  }
}

void RangeCache::work(const std::stop_token& stop) {
  Lock lock(mutex_);
  while (queued_.wait(lock, stop, [&] { return !queue_.empty(); })) {
    const Block block = queue_.front().lock();
    queue_.pop_front();
    if (block && block->state == CacheBlock::State::Queued) {
      fetch(lock, *block);
    }
  }
}

}  // namespace zt
