#include "store/read_ahead.hpp"

#include <algorithm>

namespace zt {
namespace {

// Ranges are read in about this many bytes' worth at a time, so their order within that is free.
constexpr std::uint64_t batch_length = 4U << 20;
// Fetching a gap this long is cheaper than another request.
constexpr std::uint64_t longest_gap = 64U << 10;
constexpr std::uint64_t most_waste = 1U << 20;  // in one batch

class CachedStore final : public Store {
 public:
  CachedStore(std::unique_ptr<const Store> remote, ByteSpan head, std::function<void()> interrupt)
      : remote_(std::move(remote)), interrupt_(std::move(interrupt)) {
    if (!head.empty()) {
      cache_->keep_head(*remote_, head);
    }
  }
  ~CachedStore() override {
    interrupt_();
    cache_->forget(*remote_);
  }

  const std::string& path() const override { return remote_->path(); }
  std::uint64_t size() const override { return remote_->size(); }
  Identity identity() const override { return remote_->identity(); }
  void prefetch(std::uint64_t offset, std::uint64_t length) const override {
    cache_->prefetch(clip(offset, length));
  }

  StoreRange clip(std::uint64_t offset, std::uint64_t length) const {
    const std::uint64_t begin = std::min(offset, size());
    return {remote_.get(), begin, begin + std::min(length, size() - begin)};
  }

 private:
  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    cache_->read(*remote_, offset, out);
  }

  std::unique_ptr<const Store> remote_;
  std::function<void()> interrupt_;
  std::shared_ptr<RangeCache> cache_ = RangeCache::shared();
};

}  // namespace

std::shared_ptr<const Store> cache_store(std::unique_ptr<const Store> remote, ByteSpan head,
                                         std::function<void()> interrupt) {
  return std::make_shared<CachedStore>(std::move(remote), head, std::move(interrupt));
}

ReadAhead::~ReadAhead() {
  if (cache_) {
    cache_->leave(plan_);
  }
}

void ReadAhead::add(const Location& location, std::uint64_t most) {
  const auto* store = dynamic_cast<const CachedStore*>(location.store.get());
  if (store == nullptr) {
    return;
  }
  if (!cache_) {
    cache_ = RangeCache::shared();
  }
  stores_.insert(location.store);
  for (StoreRange rest = store->clip(location.offset, std::min(most, location.length));
       rest.length() > 0;) {
    const std::uint64_t length = std::min(rest.length(), CacheBlock::longest);
    if (batched_ + length > batch_length) {
      end_batch();
    }
    batch_.push_back({rest.store, rest.begin, rest.begin + length});
    batched_ += length;
    rest.begin += length;
  }
}

// Joins the ranges of the batch that lie close together.
void ReadAhead::end_batch() {
  std::ranges::sort(batch_, [](const StoreRange& a, const StoreRange& b) {
    return a.store != b.store ? std::less<>()(a.store, b.store) : a.begin < b.begin;
  });
  std::uint64_t spare = most_waste;
  StoreRange* last = nullptr;
  for (const StoreRange& range : std::exchange(batch_, {})) {
    if (last != nullptr && last->store == range.store &&
        range.begin <= last->end + std::min(longest_gap, spare) &&
        range.end - last->begin <= CacheBlock::longest) {
      spare -= range.begin - std::min(range.begin, last->end);
      last->end = std::max(last->end, range.end);
    } else {
      last = &plan_.ranges.emplace_back(range);
    }
  }
  batched_ = 0;
}

void ReadAhead::start() {
  if (cache_) {
    end_batch();
    cache_->follow(plan_);
  }
}

}  // namespace zt
