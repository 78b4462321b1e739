// A snapshot: every group and array of one commit.
#pragma once

#include <map>

#include "icechunk/format/object_id.hpp"
#include "icechunk/format/path.hpp"
#include "zt/sdk/job.hpp"

namespace zt::icechunk {

// Since 1970, without leap seconds.
using Microseconds = std::uint64_t;

// A commit without its content.
struct CommitInfo {
  SnapshotId id{};
  std::optional<SnapshotId> parent{};  // in a snapshot's own file, only under version 1
  Microseconds time = 0;
  std::string message{};
  // The logs of expired ancestors, oldest first. Their changes count as this commit's.
  std::vector<SnapshotId> pruned_logs{};
};

struct Dimension {
  std::uint64_t length = 0;
  std::uint32_t chunks = 0;
  bool operator==(const Dimension&) const = default;
};

// Chunk numbers along one dimension, `end` excluded.
struct IndexRange {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  bool operator==(const IndexRange&) const = default;
};

// The manifest for one block of an array's chunks.
struct ManifestLink {
  ManifestId id;
  std::vector<IndexRange> extents;
  bool operator==(const ManifestLink&) const = default;
};

struct ManifestSummary {
  std::uint64_t length = 0;  // of its file
  std::uint32_t chunks = 0;
};

struct Node {
  NodeId id{};
  std::string zarr_json{};
  bool is_array = false;
  std::vector<Dimension> shape{};
  std::vector<std::optional<std::string>> dimension_names{};
  std::vector<ManifestLink> manifests{};
  std::string reserved{};  // for later versions of the format
};

using Nodes = std::map<Path, Node>;

struct Snapshot {
  CommitInfo commit;
  Nodes nodes;
  std::map<ManifestId, ManifestSummary> manifests;
};

Snapshot decode_snapshot(const sdk::Job& job, std::string_view file, const SnapshotId& id);
// Lists only the manifests that a node links to.
std::string encode(const Snapshot& snapshot);

}  // namespace zt::icechunk
