// Caps this process's memory and processor time at what a sound file can need.
#pragma once

#include "hdf5/protocol.hpp"

namespace zt::hdf5::helper {

// Past the memory, allocations fail. Past the time, the kernel ends the process with SIGXCPU.
// Time is given for one step at a time, so any number of steps may follow each other.
class ResourceLimits {
 public:
  explicit ResourceLimits(const OpenFile& file);

  // A step is a request, or a link or an attribute that was not seen before.
  void start_step(std::uint64_t decoded_bytes = 0);
  // Reading earns time, but a step earns no more than the whole file would, since it may loop.
  void note_read(std::uint64_t bytes);

 private:
  void add_time_for(std::uint64_t bytes);

  std::uint64_t file_length_;
  std::uint64_t metadata_bytes_;
  std::uint64_t memory_limit_ = 0;
  std::uint64_t seconds_limit_ = 0;
  double deadline_ = 0;  // in seconds of processor time
  std::uint64_t read_in_step_ = 0;
};

}  // namespace zt::hdf5::helper
