// Bounds the working memory of compressors, of which the host's budget knows nothing.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace zt::common {

// Waits until the process's other calls of this plugin leave room for `bytes`, and holds that room
// while it lives. A request for more than there is runs alone.
class MemoryGate {
 public:
  explicit MemoryGate(std::uint64_t bytes) : bytes_(std::min(bytes, budget)) {
    std::unique_lock lock(room().mutex);
    room().freed.wait(lock, [this] { return bytes_ <= room().left; });
    room().left -= bytes_;
  }
  ~MemoryGate() {
    const std::scoped_lock lock(room().mutex);
    room().left += bytes_;
    room().freed.notify_all();
  }
  MemoryGate(const MemoryGate&) = delete;
  MemoryGate& operator=(const MemoryGate&) = delete;

 private:
  static constexpr std::uint64_t budget = 40U << 20;

  struct SharedBudget {
    std::mutex mutex;
    std::condition_variable freed;
    std::uint64_t left = budget;
  };
  static SharedBudget& room() {
    static SharedBudget shared;
    return shared;
  }

  std::uint64_t bytes_;
};

// About the most that zstd's match tables take for `length` bytes. It is 0 at the levels whose
// tables are no larger than a worker's other buffers.
constexpr std::uint64_t zstd_table_bytes(int level, std::uint64_t length) {
  constexpr int last_light_level = 3;
  constexpr int last_middle_level = 9;
  const std::uint64_t most = level <= last_middle_level ? 12U << 20 : UINT64_MAX;
  return level <= last_light_level ? 0 : std::min(17 * length, most);
}

}  // namespace zt::common
