#include "store/read_ahead.hpp"

#include <algorithm>
#include "base/fail.hpp"

namespace zt {
namespace {

// Ranges are read in about this many bytes' worth at a time, so their order within that is free.
constexpr std::uint64_t batch_length = 4U << 20;
// Fetching a gap this long is cheaper than another request.
constexpr std::uint64_t longest_gap = 64U << 10;
constexpr std::uint64_t most_waste = 1U << 20;  // in one batch

// Up to here requests are shorter, so that a small file takes several connections too.
constexpr std::uint64_t ramp_length = 16U << 20;

}  // namespace

StoreRange CachedStore::clip(std::uint64_t offset, std::uint64_t length) const {
  const std::uint64_t begin = std::min(offset, size());
  return {this, begin, begin + std::min(length, size() - begin)};
}

void CachedStore::read_range(std::uint64_t offset, MutableByteSpan out) const {
  cache_->read(*this, offset, out);
  check_digest(offset, out, planned_ > 0 && size() - planned_ <= longest_gap);
}

// The gaps are padding, and pieces that other threads are about to read.
void CachedStore::check_digest(std::uint64_t offset, ByteSpan bytes, bool fills_gaps) const {
  if (digest_.empty() || (offset > hashed_ && !fills_gaps)) {
    return;
  }
  const std::scoped_lock lock(hashing_);
  hasher_ = hasher_ ? std::move(hasher_) : Hasher::make(DigestAlgorithm::Sha256);
  const auto hash_until = [&](std::uint64_t end) {
    for (std::vector<std::byte> gap; hashed_ < end; hashed_ += gap.size()) {
      gap.resize(std::min(end - hashed_, 4 * longest_gap));
      cache_->read(*this, hashed_, gap);
      hasher_->update(gap);
    }
  };
  hash_until(offset);
  if (hashed_ < offset + bytes.size()) {
    hasher_->update(bytes.subspan(hashed_ - offset));
    hashed_ = offset + bytes.size();
  }
  hash_until(fills_gaps && size() - hashed_ <= longest_gap ? size() : 0);
  if (hashed_ == size() && found_digest_.empty()) {
    found_digest_ = hasher_->finish();
  }
  if (hashed_ == size() && found_digest_ != digest_) {
    in_file(path(), [&] {
      reject("Digest", "it is corrupt: its SHA-256 is {}, but its store states {}", found_digest_,
             digest_);
    });
  }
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
  StoreRange rest = store->clip(location.offset, std::min(most, location.length));
  if (const std::uint64_t reach = std::max<std::uint64_t>(store->planned_, store->hashed_);
      rest.length() > 0 && rest.begin <= reach + longest_gap) {
    store->planned_ = std::max(reach, rest.end);
  }
  while (rest.length() > 0) {
    const std::uint64_t length = std::min(rest.length(), longest_request());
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
        range.end - last->begin <= longest_request()) {
      spare -= range.begin - std::min(range.begin, last->end);
      last->end = std::max(last->end, range.end);
    } else {
      last = &plan_.ranges.emplace_back(range);
    }
  }
  added_ += std::exchange(batched_, 0);
}

std::uint64_t ReadAhead::longest_request() const {
  return added_ < ramp_length ? CacheBlock::longest / 2 : CacheBlock::longest;
}

void ReadAhead::start() {
  if (cache_) {
    end_batch();
    cache_->follow(plan_);
  }
}

}  // namespace zt
