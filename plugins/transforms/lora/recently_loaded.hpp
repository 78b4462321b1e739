// Keeps data that is loaded on demand from being freed between two reads of one tensor.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>

namespace zt::lora {

// Holds a reference to the items that were added last, within a budget. For any thread.
class RecentlyLoaded {
 public:
  void add(std::shared_ptr<const void> item, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    entries_.push_back({std::move(item), bytes});
    bytes_ += bytes;
    while (bytes_ > budget_bytes && entries_.size() > least_entries) {
      bytes_ -= entries_.front().bytes;
      entries_.pop_front();
    }
  }

 private:
  struct Entry {
    std::shared_ptr<const void> item;
    std::size_t bytes;
  };

  static constexpr std::size_t budget_bytes = 8 << 20;
  // A tied embedding has two updates, and threads may be on both sides of a tensor's end.
  static constexpr std::size_t least_entries = 2;

  std::mutex mutex_;
  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
};

}  // namespace zt::lora
