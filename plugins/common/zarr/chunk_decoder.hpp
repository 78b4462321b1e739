// Gets a window of elements out of one stored chunk, reading and decoding as little as it can.
#pragma once

#include "common/chunk_grid.hpp"
#include "common/zarr/blob.hpp"
#include "common/zarr/cache.hpp"
#include "common/zarr/metadata.hpp"
#include "zt/sdk/job.hpp"

namespace zt::zarr {

// One serves all the arrays of a source, from many threads.
class ChunkDecoder {
 public:
  explicit ChunkDecoder(const sdk::Job& job) : job_(job) {}

  // `fill` is one element, for the inner chunks that a shard lacks.
  void read(const Codecs& codecs, sdk::Bytes fill, const Blob& chunk, const common::Window& window);

 private:
  void read_elements(const Codecs& codecs, std::size_t width, const Blob& chunk,
                     const common::Window& window);
  void read_shard(const Codecs& codecs, sdk::Bytes fill, const Blob& chunk,
                  const common::Window& window);
  std::vector<std::uint64_t> read_index(const Sharding& sharding, const Blob& shard,
                                        const common::Window& window);

  Blob load(const Blob& blob) const;
  std::size_t decode_into(const Codecs& codecs, const Blob& chunk, sdk::MutableBytes out) const;
  Blob decoded(const Codecs& codecs, const Blob& chunk, std::uint64_t room, bool keep);

  sdk::Job job_;
  // Shard indices, and chunks of which only a part was wanted.
  Cache<Blob> partly_read_{12U << 20};
};

}  // namespace zt::zarr
