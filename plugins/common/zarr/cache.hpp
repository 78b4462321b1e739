// Keeps what was used last, within a budget. Safe to use from many threads.
#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

namespace zt::zarr {

// `Item` is cheap to copy. The newest item stays even if it is over the budget by itself.
template <class Item>
class Cache {
 public:
  explicit Cache(std::uint64_t budget) : budget_(budget) {}

  std::optional<Item> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) {
      return std::nullopt;
    }
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->item;
  }

  void keep(const std::string& key, Item item, std::uint64_t size) {
    const std::scoped_lock lock(mutex_);
    if (places_.contains(key)) {
      return;
    }
    entries_.push_front({key, std::move(item), size + bookkeeping});
    places_.emplace(key, entries_.begin());
    used_ += entries_.front().cost;
    while (used_ > budget_ && entries_.size() > 1) {
      used_ -= entries_.back().cost;
      places_.erase(entries_.back().key);
      entries_.pop_back();
    }
  }

 private:
  static constexpr std::uint64_t bookkeeping = 512;

  struct Entry {
    std::string key;
    Item item;
    std::uint64_t cost;
  };

  std::mutex mutex_;
  std::uint64_t budget_;
  std::uint64_t used_ = 0;
  std::list<Entry> entries_;  // the newest first
  std::unordered_map<std::string, typename std::list<Entry>::iterator> places_;
};

}  // namespace zt::zarr
