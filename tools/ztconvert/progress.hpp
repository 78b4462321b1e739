// The text of the progress bar.
#pragma once

#include <chrono>

#include "zt/context.hpp"

namespace zt::cli {

class ProgressBar {
 public:
  using Clock = std::chrono::steady_clock;

  // Whether it is time to draw again: at a task's start and end, and ten times a second between.
  bool advance(const Progress& progress, Clock::time_point now);
  // Shorter than `columns`, so that it never wraps.
  std::string line(std::size_t columns) const;

 private:
  std::string task_;
  std::uint64_t first_ = 0;  // what was done when the task was first seen
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
  Clock::time_point started_;
  Clock::time_point drawn_;
};

}  // namespace zt::cli
