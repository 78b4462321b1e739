// One pass over one part: its pieces, its checks, and the memory that workers have for it.
#pragma once

#include "base/digest.hpp"
#include "pipeline/stream.hpp"
#include "profiles/rules.hpp"

namespace zt {

// The most decoded bytes of one part that a worker holds. A larger granule goes to a scratch file.
inline constexpr std::uint64_t largest_granule = 16U << 20;

// What a worker holds while it reads the tensor in ranges that are not whole granules: one granule,
// both stored and decoded, and the same for all that it is made from.
std::uint64_t reading_bytes(const TensorInfo& tensor);

// From 1 to thread_count().
unsigned affordable_workers(const Context& context, std::uint64_t bytes_each);

class Pass {
 public:
  Pass(const Context& context, const StreamItem& item, const StreamPlan& plan);

  // About what a worker holds for the item at a time, with what its decoder and its sink do.
  static std::uint64_t bytes_at_once(const StreamItem& item);

  // Where a piece starts; the length of the part for the one after the last.
  std::uint64_t piece_start(std::uint64_t index) const;
  std::uint64_t piece_count() const;
  // Calls of read() must then come one at a time, in order.
  bool sequential() const { return sequential_; }
  bool hashes() const { return xxh3_ || claimed_; }

  void read(std::uint64_t offset, MutableByteSpan out);
  // One call at a time, in order.
  void hash(ByteSpan bytes);
  // After the last piece: checks the part's digest, and gives the xxh3 if the plan wants it.
  std::string finish();

 private:
  void cut(const Context& context, const StreamItem& item);

  const TensorInfo& tensor_;
  const PartInfo& part_;
  std::uint64_t piece_ = 0;
  std::uint64_t shortfall_ = 0;  // of the first piece
  bool sequential_ = false;
  bool checks_digest_ = false;
  ValueRule rule_;
  std::optional<Hasher> xxh3_;
  std::optional<Hasher> claimed_;  // for a digest of another algorithm
};

}  // namespace zt
