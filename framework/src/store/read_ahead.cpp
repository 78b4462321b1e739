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

}  // namespace

StoreRange CachedStore::clip(std::uint64_t offset, std::uint64_t length) const {
  const std::uint64_t begin = std::min(offset, size());
  return {this, begin, begin + std::min(length, size() - begin)};
}

void CachedStore::read_range(std::uint64_t offset, MutableByteSpan out) const {
  cache_->read(*this, offset, out);
  check_digest(offset, out);
}

// If all of the file will be read, it reads the gaps itself: padding, and pieces that other threads
// are about to read.
void CachedStore::check_digest(std::uint64_t offset, ByteSpan bytes) const {
  if (digest_.empty()) {
    return;
  }
  DigestCheck& check = cache_->digest_check(*this);
  const bool fills_gaps =
      offset == size() || (check.planned > 0 && size() - check.planned <= longest_gap);
  if (offset > check.hashed && !fills_gaps) {
    return;
  }
  const std::scoped_lock lock(check.mutex);
  const auto hash_until = [&](std::uint64_t end) {
    for (std::vector<std::byte> gap; check.hashed < end; check.hashed += gap.size()) {
      gap.resize(std::min(end - check.hashed, 4 * longest_gap));
      cache_->read(*this, check.hashed, gap);
      check.hasher.update(gap);
    }
  };
  hash_until(offset);
  if (check.hashed < offset + bytes.size()) {
    check.hasher.update(bytes.subspan(check.hashed - offset));
    check.hashed = offset + bytes.size();
  }
  hash_until(fills_gaps && size() - check.hashed <= longest_gap ? size() : 0);
  if (check.hashed == size() && check.found.empty()) {
    check.found = check.hasher.finish();
  }
  if (check.hashed == size() && check.found != digest_) {
    in_file(path(), [&] {
      reject("Digest", "it is corrupt: its SHA-256 is {}, but its store states {}", check.found,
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
  cache_ = store->cache_;
  stores_.insert(location.store);
  StoreRange rest = store->clip(location.offset, std::min(most, location.length));
  if (!store->digest_.empty() && rest.length() > 0) {
    DigestCheck& check = cache_->digest_check(*store);
    const std::uint64_t reach = std::max<std::uint64_t>(check.planned, check.hashed);
    if (rest.begin <= reach + longest_gap) {
      check.planned = std::max(reach, rest.end);
    }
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
  std::ranges::sort(batch_);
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

void ReadAhead::start() {
  if (cache_) {
    end_batch();
    cache_->follow(plan_);
  }
}

}  // namespace zt
