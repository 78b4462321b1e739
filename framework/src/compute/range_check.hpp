// The loss `range`: a change of type that makes a finite value infinite or NaN, or most of a
// tensor's non-zero values zero.
#pragma once

#include <cmath>
#include <mutex>
#include <atomic>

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

// Counts each block of one tensor once, however often and in whatever order it is read, from any
// thread.
class RangeCheck {
 public:
  RangeCheck(Context context, std::string tensor, std::string type, std::uint64_t blocks)
      : context_(std::move(context)), tensor_(std::move(tensor)), type_(std::move(type)), unseen_(blocks) {}

  // Refuses a loss that is not allowed as soon as it is certain. Warns of one that is.
  void count(std::uint64_t block, const RangeCounts& counts) const;
  // It does neither while the result is held.
  std::shared_ptr<void> tolerate() const {
    ++tolerating_;
    return {nullptr, [this](void*) { --tolerating_; }};
  }
  // Of the blocks so far.
  std::optional<Loss> loss() const;

 private:
  Context context_;
  std::string tensor_;
  std::string type_;
  mutable std::recursive_mutex mutex_;
  mutable std::vector<bool> seen_;  // grows with the blocks, and is freed after the last
  mutable std::uint64_t unseen_;
  mutable RangeCounts total_;
  mutable std::atomic<unsigned> tolerating_ = 0;
};

}  // namespace zt
