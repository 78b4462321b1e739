// Telling the user about finite values that a cast could not hold.
#pragma once

#include <mutex>

#include "zt/context.hpp"

namespace zt {

// Counts each block of one tensor once, however often and in whatever order it is read, and warns
// when the last has been. Safe from many threads.
class OverflowCount {
 public:
  OverflowCount(Context context, std::string tensor, std::string type, std::uint64_t blocks)
      : context_(std::move(context)),
        tensor_(std::move(tensor)),
        type_(std::move(type)),
        unseen_(blocks) {}

  void add(std::uint64_t block, std::uint64_t overflows);

 private:
  Context context_;
  std::string tensor_;
  std::string type_;

  std::mutex mutex_;
  std::vector<bool> seen_;  // grows with the blocks, and is freed after the last
  std::uint64_t unseen_;
  std::uint64_t total_ = 0;
};

}  // namespace zt
