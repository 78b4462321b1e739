// The input as libhdf5 sees it: through a driver that reads from the host and opens no other file.
#pragma once

#include <list>

#include "hdf5/helper/library.hpp"
#include "hdf5/helper/resource_limits.hpp"

namespace zt::hdf5::helper {

struct DriverFile;

// A process makes one.
class InputFile {
 public:
  InputFile(std::uint64_t length, ResourceLimits& limits);

  Address root() const;
  // The id is borrowed until the next call.
  hid_t open(Address object);
  // `origin` is the index of the chunk's first element. The chunk is not read.
  ChunkLocation locate_chunk(hid_t dataset, const hsize_t* origin);

 private:
  Id file_;
  DriverFile* driver_file_ = nullptr;
  // An open dataset takes tens of kilobytes, so only the last few objects stay open.
  std::list<std::pair<Address, Id>> recent_;
};

Address address_of(hid_t object);

}  // namespace zt::hdf5::helper
