// A commit that has not landed: the next snapshot, and how it differs from its parent.
#pragma once

#include "icechunk/repository/repository.hpp"
#include "icechunk/repository/uploads.hpp"

namespace zt::icechunk {

struct Draft {
  // Its commit's parent is the snapshot that the draft rests on.
  Snapshot snapshot;
  TransactionLog log;
  // The nodes that must land as they are here, even those that the draft did not change.
  std::set<NodeId> model_nodes;
};

// A node of the same kind and grid is the same node, so it takes the id and the manifests of the
// one at its path in `parent`. Any other gets a new id.
Draft draft_of(const Snapshot& parent, Nodes nodes);

// Gives arrays their new chunks, in manifests that small arrays share.
class ManifestWriter {
 public:
  ManifestWriter(Uploads& uploads, Snapshot& snapshot) : uploads_(uploads), snapshot_(snapshot) {}

  // `chunks` is every chunk of a node of the snapshot, in order. It must outlive flush().
  void add(Node& array, std::span<const IndexedChunk> chunks);
  void flush();

 private:
  Uploads& uploads_;
  Snapshot& snapshot_;
  ManifestId id_ = ManifestId::random();
  ManifestContent content_;
  std::size_t count_ = 0;
};

// Conflict, which says that another writer did `what`.
[[noreturn]] void conflict(std::string_view what);

// Moves the draft on top of `tip`. Conflict if a commit on the way there touched one of its nodes,
// or if the draft's parent is no ancestor of `tip`.
void rebase(Draft& draft, const Repository& repository, const SnapshotId& tip,
            const Uploads& uploads);

}  // namespace zt::icechunk
