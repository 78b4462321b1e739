// Acting on a Context: warnings, consent, cancellation and threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

#include "zt/context.hpp"

namespace zt {

inline const Vocabulary& vocabulary_of(const Context& context) {
  return context.vocabulary ? *context.vocabulary : context.plugins.vocabulary();
}

void warn(const Context& context, std::string_view message);
void check_cancelled(const Context& context);
inline bool is_allowed(const Context& context, std::string_view loss_kind) {
  return std::ranges::count(context.allowed_losses, loss_kind) != 0;
}
// Unsupported, naming the option, unless the loss needs no consent or has it.
void require_allowed(const Context& context, const Loss& loss);

// The threads that a parallel call would use: 1 inside another.
unsigned thread_count(const Context& context);
// Calls body(worker) once on each of `workers` threads, this one among them. Rethrows the first
// error once all have returned.
void run_workers(unsigned workers, const std::function<void(unsigned)>& body);
// As zt_job_api.parallel_for.
void parallel_for(const Context& context, std::size_t count,
                  const std::function<void(std::size_t)>& body);

// Unlike std::call_once, it never tries again: every later call gets the first one's failure.
class Once {
 public:
  template <class Body>
  void run(const Body& body) const {
    if (!done_.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(mutex_);
      if (!done_.load(std::memory_order_relaxed)) {
        try {
          body();
        } catch (...) {
          failure_ = std::current_exception();
        }
        done_.store(true, std::memory_order_release);
      }
    }
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  mutable std::mutex mutex_;
  mutable std::atomic<bool> done_ = false;
  mutable std::exception_ptr failure_;
};

}  // namespace zt
