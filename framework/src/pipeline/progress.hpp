// Tells the user's callback how far a task is.
#pragma once

#include <atomic>
#include <mutex>

#include "zt/context.hpp"

namespace zt {

class ProgressMeter {
 public:
  ProgressMeter(const Context& context, std::string_view task, std::uint64_t total)
      : context_(context), task_(task), total_(total) {}

  // From any thread. A worker does not wait for another's report, unless it has the last bytes.
  void add(std::uint64_t bytes) {
    if (!context_.progress) {
      return;
    }
    std::unique_lock lock(mutex_, std::defer_lock);
    if (done_.fetch_add(bytes) + bytes == total_) {
      lock.lock();
    } else if (!lock.try_lock()) {
      return;
    }
    context_.progress({task_, done_, total_});
  }

 private:
  const Context& context_;
  std::string_view task_;
  std::uint64_t total_;
  std::atomic<std::uint64_t> done_ = 0;
  std::mutex mutex_;
};

}  // namespace zt
