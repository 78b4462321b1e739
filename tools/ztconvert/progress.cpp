#include "progress.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "display.hpp"

namespace zt::cli {
namespace {

constexpr std::chrono::milliseconds redraw_interval{100};
constexpr std::size_t widest_bar = 30;
constexpr double longest_wait = 100 * 3600;  // seconds

std::string clock_time(double seconds) {
  const auto whole = static_cast<unsigned>(std::min(seconds + 0.5, longest_wait));
  if (whole < 3600) {
    return fmt::format("{}:{:02}", whole / 60, whole % 60);
  }
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

bool ProgressBar::advance(const Progress& progress, Clock::time_point now) {
  const bool begins = progress.task != task_ || progress.total != total_ || progress.done < done_;
  done_ = std::min(progress.done, progress.total);
  if (begins) {
    task_ = progress.task;
    total_ = progress.total;
    first_ = done_;
    started_ = now;
  } else if (done_ < total_ && now - drawn_ < redraw_interval) {
    return false;
  }
  drawn_ = now;
  return total_ > 0;
}

std::string ProgressBar::line(std::size_t columns) const {
  const double share = static_cast<double>(done_) / static_cast<double>(total_);
  std::string figures =
      fmt::format("{:3}% of {}", static_cast<int>(share * 100), human_size(total_));
  const double seconds = std::chrono::duration<double>(drawn_ - started_).count();
  if (done_ > first_ && seconds > 0) {
    const double rate = static_cast<double>(done_ - first_) / seconds;
    figures += fmt::format("  {}/s  {} left", human_size(static_cast<std::uint64_t>(rate)),
                           clock_time(static_cast<double>(total_ - done_) / rate));
  }
  // Room for the longest figures, so that the bar keeps its width as they change.
  const std::size_t reserved = task_.size() + 48;
  const std::size_t width = std::min(widest_bar, columns - std::min(columns, reserved));
  const std::string filled(static_cast<std::size_t>(share * static_cast<double>(width)), '#');
  const std::string bar = width == 0 ? "" : fmt::format("[{:-<{}}] ", filled, width);
  return fmt::format("{} {}{}", task_, bar, figures).substr(0, columns - 1);
}

}  // namespace zt::cli
