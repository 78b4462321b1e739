// A manifest: where the chunks of some arrays are.
#pragma once

#include <map>
#include <variant>

#include "icechunk/format/envelope.hpp"
#include "icechunk/format/object_id.hpp"

namespace zt::icechunk {

// A chunk's coordinates in its array's grid. A scalar's is empty.
using ChunkIndex = std::vector<std::uint32_t>;

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  bool operator==(const ByteRange&) const = default;
};

struct InlineChunk {
  std::string bytes;
  bool operator==(const InlineChunk&) const = default;
};

struct NativeChunk {
  ChunkId file;
  ByteRange range;
  bool operator==(const NativeChunk&) const = default;
};

// In a file outside the repository, which must still have the etag or not be newer than the time.
struct VirtualChunk {
  std::string url;
  ByteRange range;
  std::string etag{};
  std::uint32_t modified = 0;  // seconds since 1970, or 0
  bool operator==(const VirtualChunk&) const = default;
};

inline bool is_local(std::string_view url) { return url.starts_with("file:"); }

using ChunkRef = std::variant<InlineChunk, NativeChunk, VirtualChunk>;

// Searched in place, since it may hold millions of references. Safe to use from many threads.
class Manifest {
 public:
  Manifest(const sdk::Job& job, std::string_view file, const ManifestId& id);

  std::size_t size_in_memory() const { return payload_.size(); }
  // Nothing if the chunk was never written. Malformed if the manifest lacks the whole array.
  std::optional<ChunkRef> find(const NodeId& array, const ChunkIndex& index) const;
  // Of the array's chunks that it holds.
  std::vector<ChunkIndex> indices(const NodeId& array) const;
  // Of the array's native chunks, perhaps repeated.
  std::vector<ChunkId> files(const NodeId& array) const;

 private:
  class UrlDictionary;

  Payload payload_;
  std::shared_ptr<const UrlDictionary> dictionary_;
};

struct IndexedChunk {
  ChunkIndex index;
  ChunkRef ref;
};

// Each array's chunks are in the order of their indices.
using ManifestContent = std::map<NodeId, std::span<const IndexedChunk>>;
std::string encode(const ManifestId& id, const ManifestContent& content);

}  // namespace zt::icechunk
