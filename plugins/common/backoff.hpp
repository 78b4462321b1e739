// When to repeat a request to a server that fails.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <thread>

#include "zt/sdk/job.hpp"

namespace zt::common {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::time_point after(Seconds time) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
}

// Throws once the job is cancelled.
inline void sleep_until(const sdk::Job& job, Clock::time_point end) {
  constexpr std::chrono::milliseconds cancellation_poll{20};
  while (Clock::now() < end) {
    job.check_cancelled();
    std::this_thread::sleep_for(cancellation_poll);
  }
}

// Counts the failures of one request, from the first.
class Backoff {
 public:
  static constexpr Seconds first_pause{0.25};
  static constexpr Seconds longest_pause{10};
  static constexpr Seconds longest_outage{35};
  static constexpr std::int64_t least_retries = 5;

  void count_failure() { end_ = ++failures_ == 1 ? after(longest_outage) : end_; }
  std::int64_t failures() const { return failures_; }
  // Whether a server that is known to exist deserves another try.
  bool has_patience() const { return failures_ <= least_retries || Clock::now() < end_; }

  // It is partly random, so that requests that failed together do not return together.
  void pause(const sdk::Job& job) const {
    std::random_device entropy;
    sleep_until(job, after(std::min(first_pause * std::exp2(failures_ - 1), longest_pause) *
                           std::uniform_real_distribution(0.5, 1.0)(entropy)));
  }

  // Counts a failure, and pauses. False at once if patience is spent.
  bool pause_for_retry(const sdk::Job& job) {
    count_failure();
    const bool retries = has_patience();
    if (retries) {
      pause(job);
    }
    return retries;
  }

 private:
  std::int64_t failures_ = 0;
  Clock::time_point end_;
};

}  // namespace zt::common
