// From a chunk's index to its reference, and from a reference to its bytes. Nothing is read until
// a chunk is asked for. All of it is safe to use from many threads.
#pragma once

#include "common/strided.hpp"
#include "common/zarr/blob.hpp"
#include "common/zarr/cache.hpp"
#include "icechunk/repository/repository.hpp"

namespace zt::icechunk {

ChunkIndex to_chunk_index(common::ExtentsView index);

class ChunkStore {
 public:
  // Without `checks_sources`, a virtual chunk is read even if its file has changed.
  ChunkStore(Repository repository, bool checks_sources);

  std::shared_ptr<const Manifest> manifest(const ManifestId& id);
  // Throws if the file is missing, too short, not allowed or not the one that was recorded.
  zarr::Blob open(const ChunkRef& ref);

 private:
  const Config& config();
  std::string access_to(const std::string& url);
  sdk::File open_file(const std::string& name, bool is_url);
  zarr::Blob open_virtual(const VirtualChunk& chunk);

  Repository repository_;
  bool checks_sources_;
  zarr::Cache<std::shared_ptr<const Manifest>> manifests_;
  zarr::Cache<sdk::File> files_{1U << 20};
  std::mutex loading_;  // so that threads that want one manifest, or config_, load it once
  std::optional<Config> config_;
};

// The references of one array.
class ArrayChunks {
 public:
  ArrayChunks(std::shared_ptr<ChunkStore> store, const Node& array);

  ChunkStore& store() const { return *store_; }
  // Nothing if the chunk was never written.
  std::optional<ChunkRef> find(const ChunkIndex& index) const;

 private:
  IndexRange span_of(const ManifestLink& link) const;

  std::shared_ptr<ChunkStore> store_;
  NodeId id_;
  // There may be thousands. They are sorted by where they begin along `axis_`, and `reach_[i]` is
  // the furthest that any of the first i + 1 extends along it.
  std::vector<ManifestLink> links_;
  std::size_t axis_ = 0;
  std::vector<std::uint32_t> reach_;
};

}  // namespace zt::icechunk
