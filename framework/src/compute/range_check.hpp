// The loss `range`: a change of type that makes a finite value infinite or NaN, or most of a
// tensor's non-zero values zero.
#pragma once

#include <cmath>
#include <mutex>

#include "zt/context.hpp"

namespace zt {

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

// A part whose type may be too narrow for its values. It counts each block of them once, however
// often and in whatever order it is read, from any thread.
class RangeCheck {
 public:
  // Elements are counted in blocks of at least this many. It fills whole bytes of any type.
  static constexpr std::uint64_t least_block = 4096;

  RangeCheck(Context context, std::string tensor, std::string type, std::uint64_t blocks)
      : context_(std::move(context)),
        tensor_(std::move(tensor)),
        type_(std::move(type)),
        unseen_(blocks) {}
  virtual ~RangeCheck() = default;

  // Of the blocks so far. With `inspect` it first reads all that it needs, and refuses nothing.
  std::optional<Loss> loss(bool inspect) const;

 protected:
  // Refuses a loss that is not allowed as soon as it is certain. Warns of one that is.
  void count(std::uint64_t block, const RangeCounts& counts) const;
  const Context& context() const { return context_; }

 private:
  // Passes every block to count().
  virtual void count_all() const = 0;
  std::optional<Loss> describe() const;

  Context context_;
  std::string tensor_;
  std::string type_;
  mutable std::mutex mutex_;
  mutable std::vector<bool> seen_;  // grows with the blocks, and is freed after the last
  mutable std::uint64_t unseen_;
  mutable RangeCounts total_;
  mutable bool inspecting_ = false;
};

// Those of the catalog's computed tensors, as RangeCheck::loss gives them.
std::vector<Loss> range_losses(const Context& context, const Catalog& catalog, bool inspect);

}  // namespace zt
