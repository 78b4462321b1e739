#include "hdf5/helper/resource_limits.hpp"

#include <sys/resource.h>

#include <cmath>
#include <ctime>

#include "zt/sdk/checked.hpp"

#ifndef __has_feature
#define __has_feature(feature) 0  // NOLINT(bugprone-reserved-identifier)
#endif

namespace zt::hdf5::helper {
namespace {

// A sound step takes milliseconds, and the slowest filter decodes tens of MiB a second.
constexpr double seconds_per_step = 2;
constexpr double bytes_per_second = 1U << 20;

constexpr std::uint64_t base_memory = 256U << 20;
// An attribute or a chunk is in memory as stored, between conversions or filters, and as a reply.
constexpr std::uint64_t copies_in_memory = 8;

// A sanitizer reserves terabytes of address space.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
constexpr bool can_limit_memory = false;
#else
constexpr bool can_limit_memory = true;
#endif

void set_soft_limit(int resource, std::uint64_t value) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  limit.rlim_cur = std::min<rlim_t>(value, limit.rlim_max);
  ::setrlimit(resource, &limit);
}

}  // namespace

ResourceLimits::ResourceLimits(const OpenFile& file)
    : file_length_(file.length), metadata_bytes_(std::min(file.length, file.metadata_limit)) {
  start_step();
}

void ResourceLimits::start_step(std::uint64_t decoded_bytes) {
  const sdk::Checked held = sdk::checked_add(metadata_bytes_, decoded_bytes);
  const std::uint64_t memory =
      sdk::checked_add(base_memory, sdk::checked_mul(held, copies_in_memory)).value_or(UINT64_MAX);
  // It never falls, since the library keeps the blocks that it has freed.
  if (can_limit_memory && memory > memory_limit_) {
    memory_limit_ = memory;
    set_soft_limit(RLIMIT_AS, memory);
  }
  read_in_step_ = 0;
  deadline_ = (static_cast<double>(std::clock()) / CLOCKS_PER_SEC) + seconds_per_step;
  add_time_for(decoded_bytes);
}

void ResourceLimits::note_read(std::uint64_t bytes) {
  const std::uint64_t counted = std::min(bytes, file_length_ - read_in_step_);
  read_in_step_ += counted;
  add_time_for(counted);
}

void ResourceLimits::add_time_for(std::uint64_t bytes) {
  deadline_ += static_cast<double>(bytes) / bytes_per_second;
  if (const auto seconds = static_cast<std::uint64_t>(std::ceil(deadline_));
      seconds != seconds_limit_) {
    seconds_limit_ = seconds;
    set_soft_limit(RLIMIT_CPU, seconds);
  }
}

}  // namespace zt::hdf5::helper
