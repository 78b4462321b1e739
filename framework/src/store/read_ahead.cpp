#include "store/read_ahead.hpp"

#include <algorithm>
#include <utility>

#include "store/range_cache.hpp"

namespace zt {
namespace {

// Ranges are read in about this many bytes' worth at a time, so their order within that is free.
constexpr std::uint64_t batch_length = 4U << 20;
// Fetching a gap this long is cheaper than another request.
constexpr std::uint64_t longest_gap = 64U << 10;
constexpr std::uint64_t most_waste = 1U << 20;  // in one batch

class CachedStore final : public Store {
 public:
  CachedStore(std::unique_ptr<const Store> remote, std::function<void()> interrupt)
      : distant_(std::move(remote)), interrupt_(std::move(interrupt)) {}
  ~CachedStore() override {
    interrupt_();
    cache_->forget(*distant_);
  }

  const std::string& path() const override { return distant_->path(); }
  std::uint64_t size() const override { return distant_->size(); }
  Identity identity() const override { return distant_->identity(); }
  void prefetch(std::uint64_t offset, std::uint64_t length) const override {
    cache_->prefetch(clip(offset, length));
  }

  void keep_head(ByteSpan head) const { cache_->keep_head(*distant_, head); }
  StoreRange clip(std::uint64_t offset, std::uint64_t length) const {
    const std::uint64_t begin = std::min(offset, size());
    return {distant_.get(), begin, begin + std::min(length, size() - begin)};
  }

 private:
  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    cache_->read(*distant_, offset, out);
  }

  std::unique_ptr<const Store> distant_;
  std::function<void()> interrupt_;
  std::shared_ptr<RangeCache> cache_ = RangeCache::shared();
};

// Joins the ranges of a batch that lie close together.
void join_into(std::vector<StoreRange>& joined, std::vector<StoreRange> batch) {
  std::ranges::sort(batch, [](const StoreRange& a, const StoreRange& b) {
    return a.store != b.store ? std::less<>()(a.store, b.store) : a.begin < b.begin;
  });
  std::uint64_t spare = most_waste;
  StoreRange* last = nullptr;
  for (const StoreRange& range : batch) {
    if (last != nullptr && last->store == range.store &&
        range.begin <= last->end + std::min(longest_gap, spare) &&
        range.end - last->begin <= CacheBlock::longest) {
      spare -= range.begin - std::min(range.begin, last->end);
      last->end = std::max(last->end, range.end);
    } else {
      last = &joined.emplace_back(range);
    }
  }
}

}  // namespace

std::shared_ptr<const Store> cache_store(std::unique_ptr<const Store> remote, ByteSpan head,
                                         std::function<void()> interrupt) {
  auto store = std::make_shared<CachedStore>(std::move(remote), std::move(interrupt));
  if (!head.empty()) {
    store->keep_head(head);
  }
  return store;
}

struct ReadAhead::Impl {
  void end_batch() {
    join_into(plan.ranges, std::exchange(batch, {}));
    batched = 0;
  }

  std::shared_ptr<RangeCache> cache = RangeCache::shared();
  std::set<std::shared_ptr<const Store>> stores;
  RangeCache::Plan plan;
  std::vector<StoreRange> batch;
  std::uint64_t batched = 0;  // bytes
};

ReadAhead::ReadAhead() = default;

ReadAhead::~ReadAhead() {
  if (impl_) {
    impl_->cache->leave(impl_->plan);
  }
}

void ReadAhead::add(const Location& location, std::uint64_t most) {
  const auto* store = dynamic_cast<const CachedStore*>(location.store.get());
  if (store == nullptr) {
    return;
  }
  if (!impl_) {
    impl_ = std::make_unique<Impl>();
  }
  impl_->stores.insert(location.store);
  for (StoreRange rest = store->clip(location.offset, std::min(most, location.length));
       rest.length() > 0;) {
    const std::uint64_t length = std::min(rest.length(), CacheBlock::longest);
    if (impl_->batched + length > batch_length) {
      impl_->end_batch();
    }
    impl_->batch.push_back({rest.store, rest.begin, rest.begin + length});
    impl_->batched += length;
    rest.begin += length;
  }
}

void ReadAhead::start() {
  if (impl_) {
    impl_->end_batch();
    impl_->cache->follow(impl_->plan);
  }
}

}  // namespace zt
