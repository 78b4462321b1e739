// For a reader whose granule is larger than a worker's share of memory.
#pragma once

#include "store/descriptor.hpp"
#include "zt/catalog.hpp"

namespace zt {

// Reads one granule at a time into an unnamed file under $TMPDIR, and serves ranges from there.
// For one thread at a time, reading in order.
class Spool {
 public:
  Spool(const TensorInfo& tensor, const PartInfo& part);
  void read(std::uint64_t offset, MutableByteSpan out);

 private:
  void load(std::uint64_t start);

  const TensorInfo& tensor_;
  const PartInfo& part_;
  std::uint64_t granule_;
  std::string folder_;
  FileDescriptor file_;
  std::optional<std::uint64_t> start_;  // of the granule in the file
};

}  // namespace zt
