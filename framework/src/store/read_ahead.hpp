// Stores where every read costs a round trip, and telling them what will be read.
#pragma once

#include <functional>

#include "store/range_cache.hpp"

namespace zt {

// Reads through the cache. If its server states a digest, that is checked whenever the file is read
// whole and about in its order.
class CachedStore : public Store {
 public:
  using Take = std::function<void(ByteSpan)>;

  // What the cache calls. A store that cannot stream does nothing then.
  virtual void fetch(std::uint64_t offset, MutableByteSpan out) const = 0;
  virtual void stream(std::uint64_t offset, std::uint64_t length, Take take) const = 0;

  void prefetch(std::uint64_t offset, std::uint64_t length) const override {
    cache_->prefetch(clip(offset, length));
  }
  // Reads what the check of the digest still lacks.
  void verify() const { check_digest(size(), {}); }

 protected:
  std::shared_ptr<RangeCache> cache_ = RangeCache::shared();
  std::string digest_;  // "sha256:HEX", or empty

 private:
  friend class ReadAhead;

  StoreRange clip(std::uint64_t offset, std::uint64_t length) const;
  void read_range(std::uint64_t offset, MutableByteSpan out) const override;
  void check_digest(std::uint64_t offset, ByteSpan bytes) const;
};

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
  // At first they are shorter, so that a small file takes several connections too.
  std::uint64_t longest_request() const {
    return CacheBlock::longest / (added_ < ramp_length ? 2 : 1);
  }

  static constexpr std::uint64_t ramp_length = 16U << 20;
  std::shared_ptr<RangeCache> cache_;  // null until a cached store is added
  std::set<std::shared_ptr<const Store>> stores_;
  RangeCache::Plan plan_;
  std::vector<StoreRange> batch_;
  std::uint64_t batched_ = 0;  // bytes
  std::uint64_t added_ = 0;    // in earlier batches
};

}  // namespace zt
