// How we cut an array: each chunk is one run of its bytes, so that none has to be gathered.
#pragma once

#include "common/strided.hpp"
#include "icechunk/format/manifest.hpp"

namespace zt::icechunk {

class Chunking {
 public:
  // Chunks come close to `target` bytes. They divide the array exactly where that allows a fair
  // size, and always without `allows_padding`. Otherwise Zarr wants edge chunks padded.
  Chunking(common::ExtentsView shape, std::uint64_t width, std::uint64_t target,
           bool allows_padding);

  // For the bytes of a file. Its chunks stay where they are while it grows or shrinks a little, and
  // the last is padded.
  static Chunking of_file(std::uint64_t length, std::uint64_t target);

  const common::Extents& chunk_shape() const { return chunk_shape_; }
  // The chunks along each dimension.
  const common::Extents& grid() const { return grid_; }
  std::uint64_t chunk_length() const { return chunk_length_; }

  // Chunks are numbered in row-major order.
  std::uint64_t count() const { return count_; }
  // The bytes of the array that a chunk holds. Only an edge chunk has less than chunk_length().
  ByteRange range(std::uint64_t number) const;
  // The number of chunks that start before a byte.
  std::uint64_t count_before(std::uint64_t offset) const;

 private:
  common::Extents chunk_shape_;
  common::Extents grid_;
  std::uint64_t chunk_length_;
  std::uint64_t count_ = 0;
  // The bytes for one index of the dimensions outside the one that is cut.
  std::uint64_t plane_length_;
};

}  // namespace zt::icechunk
