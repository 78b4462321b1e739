// Tensors whose bytes are computed from other tensors, a range at a time.
#pragma once

#include <cmath>
#include <map>
#include <mutex>

#include "base/fail.hpp"
#include "compute/scratch.hpp"
#include "compute/values.hpp"

namespace zt {

// For the loss `range`: a change of type that makes a finite value infinite or NaN, or most of a
// tensor's non-zero values zero.
struct RangeCounts {
  std::uint64_t nonzero = 0;
  std::uint64_t zeroed = 0;      // of those
  std::uint64_t overflowed = 0;  // finite values that no longer are
};

template <class Number>
RangeCounts count_range_loss(std::span<const Number> before, std::span<const float> after) {
  RangeCounts counts;
  for (std::size_t i = 0; i < before.size(); ++i) {
    counts.nonzero += before[i] != 0 ? 1 : 0;
    counts.zeroed += before[i] != 0 && after[i] == 0 ? 1 : 0;
    counts.overflowed += std::isfinite(before[i]) && !std::isfinite(after[i]) ? 1 : 0;
  }
  return counts;
}

// Whether slabs of `each` bytes fill a part. A last one that is short takes what is left.
inline bool slabs_fill(std::uint64_t count, std::uint64_t slab, std::uint64_t each,
                       std::uint64_t length) {
  const Checked whole = checked_mul(count / slab, each);
  return count % slab == 0 ? whole == length : whole && length > *whole && length - *whole <= each;
}

class RangeCheck;

// What the parts of one such tensor share. It is safe from many threads.
class Computation {
 public:
  // Every `slab` of the `count` elements gives the next `slab_bytes[p]` bytes of part p. The last
  // slab may be short.
  Computation(std::vector<TensorInput> inputs, std::uint64_t count, std::uint64_t slab,
              std::vector<std::uint64_t> slab_bytes);
  virtual ~Computation();

  // Gives `tensor` its inputs, and a reader to each part that has slab bytes.
  static void serve(const std::shared_ptr<const Computation>& computation, TensorInfo& tensor);

  // The loss of range so far. With `inspect` it first reads all that it needs, and refuses nothing.
  std::optional<Loss> range_loss(const Context& context, bool inspect) const;

 protected:
  // A whole number of slabs, in which losses of range are counted. Every call starts on one.
  std::uint64_t block() const { return block_; }
  std::uint64_t count() const { return count_; }
  void check_range(const Context& context, std::string tensor, std::string type);
  // Calls `count_block(at, size)`, with `at` from `first`, for each block of that range.
  void count_losses(std::uint64_t first, std::size_t count,
                    const std::function<RangeCounts(std::size_t, std::size_t)>& count_block) const;
  // Computes into buffers of its own, but for `part`, which goes to `out`.
  std::vector<Scratch> compute_beside(std::uint64_t first, std::size_t count,
                                      std::size_t part = SIZE_MAX, std::byte* out = nullptr) const;

 private:
  friend class ComputedPart;

  // Fills all parts at once, each aligned for its type.
  virtual void compute(std::uint64_t first, std::size_t count, void* const* parts) const = 0;
  // Counts the losses of a range.
  virtual void inspect(std::uint64_t first, std::size_t count) const {
    compute_beside(first, count);
  }

  void read_batch(std::size_t part, std::uint64_t first, MutableByteSpan out) const;
  void forget(std::size_t part) const;

  std::vector<TensorInput> inputs_;
  std::uint64_t count_;
  std::uint64_t slab_;
  std::vector<std::uint64_t> slab_bytes_;
  std::uint64_t block_;
  std::uint64_t batch_;  // a whole number of blocks
  std::unique_ptr<RangeCheck> range_;

  // What was computed for one part's sake, until the other parts' readers come for it.
  struct Waiting {
    std::mutex mutex;
    std::map<std::pair<std::size_t, std::uint64_t>, std::string>
        bytes;  // by part and first element
  };
  mutable std::vector<Waiting> waiting_;  // a batch has one of these; none for a tensor of one part
};

std::vector<Loss> range_losses(const Context& context, const Catalog& catalog, bool inspect);

}  // namespace zt
