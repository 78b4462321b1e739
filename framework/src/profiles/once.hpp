// Work that the first reader does for all.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>

namespace zt {

// Unlike std::call_once, it never tries again: every later call gets the first one's failure.
class Once {
 public:
  template <class Body>
  void run(const Body& body) const {
    if (!done_.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(mutex_);
      if (!done_.load(std::memory_order_relaxed)) {
        attempt(body);
      }
    }
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  template <class Body>
  void attempt(const Body& body) const {
    try {
      body();
    } catch (...) {
      failure_ = std::current_exception();
    }
    done_.store(true, std::memory_order_release);
  }

  mutable std::mutex mutex_;
  mutable std::atomic<bool> done_ = false;
  mutable std::exception_ptr failure_;
};

}  // namespace zt
