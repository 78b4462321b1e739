// Serves an array's elements in row-major order.
#pragma once

#include "common/zarr/chunk_decoder.hpp"

namespace zt::zarr {

// Gives the chunk at an index, or nothing if it was never written. Called from many threads.
using ChunkSource = std::function<std::optional<Blob>(const Extents& index)>;

class ArrayReader final : public sdk::Reader {
 public:
  ArrayReader(ArrayMetadata array, ChunkSource chunks, std::shared_ptr<ChunkDecoder> decoder,
              bool is_remote = false)
      : array_(std::move(array)),
        chunks_(std::move(chunks)),
        decoder_(std::move(decoder)),
        is_remote_(is_remote) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override;
  std::uint64_t granule() const override;

 private:
  void read_chunk(const Extents& index, const common::Window& window) const;

  ArrayMetadata array_;
  ChunkSource chunks_;
  std::shared_ptr<ChunkDecoder> decoder_;
  bool is_remote_;  // so that each read of a chunk is a request
};

}  // namespace zt::zarr
