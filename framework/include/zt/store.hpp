// Bytes by range.
#pragma once

#include "zt/value.hpp"

namespace zt {

// A file, a buffer or a remote object. Safe to use from many threads.
class ZT_API Store {
 public:
  // A local file. It holds a descriptor only while a bounded pool has room for one.
  static std::shared_ptr<const Store> open(std::string_view path);
  // `owner` keeps the bytes alive; without one the caller must.
  static std::shared_ptr<const Store> from_memory(ByteSpan bytes, std::string name = "(memory)",
                                                  std::shared_ptr<const void> owner = {});

  virtual ~Store() = default;

  // As the user would spell it.
  virtual const std::string& path() const = 0;
  virtual std::uint64_t size() const = 0;
  // Fills all of `out`. A range past the end is Malformed.
  void read(std::uint64_t offset, MutableByteSpan out) const;

  // All the bytes, for as long as the pointer is kept; null if they cannot be mapped.
  virtual std::shared_ptr<const std::byte> map() const { return nullptr; }
  // Hints that a range will soon be needed, or is no longer.
  virtual void prefetch(std::uint64_t /*offset*/, std::uint64_t /*length*/) const {}
  virtual void evict(std::uint64_t /*offset*/, std::uint64_t /*length*/) const {}

  // Where the bytes are kept, and which version they are. Each field is empty if unknown.
  struct Identity {
    std::string url{};  // absolute and percent-encoded
    std::string etag{};
    std::int64_t modified = 0;  // seconds since 1970
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::string access{};  // as in zt_file_info
  };
  virtual Identity identity() const { return {}; }

 private:
  // The range is within bounds and not empty.
  virtual void read_range(std::uint64_t offset, MutableByteSpan out) const = 0;
};

struct Location {
  std::shared_ptr<const Store> store{};
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

// Serves a part's bytes when they are chunked, strided, decoded or computed.
class ZT_API Reader {
 public:
  virtual ~Reader() = default;
  // Fills all of `out`, from any thread. The range is within bounds, not empty, of any alignment.
  virtual void read(std::uint64_t offset, MutableByteSpan out) const = 0;
  // Reading is cheapest in whole spans of this many bytes; 0 if any range is as good.
  virtual std::uint64_t granule() const { return 0; }
  // Reading is cheap only where the last read ended.
  virtual bool sequential() const { return false; }
  // A pass over all the bytes has ended: a time to drop caches. More reads may follow.
  virtual void finish() const {}
};

}  // namespace zt
