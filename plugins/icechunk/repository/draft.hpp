// A commit that has not landed: the next snapshot, and how it differs from its parent.
#pragma once

#include "icechunk/repository/repository.hpp"
#include "icechunk/repository/uploads.hpp"

namespace zt::icechunk {

struct Draft {
  // Its commit's parent is the snapshot that the draft rests on.
  Snapshot snapshot;
  TransactionLog log;
  // Nodes that it leaves as they are, and that no other writer may have changed either.
  std::set<NodeId> relies_on;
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

// Moves the draft on top of `tip`. Conflict if a commit on the way there touched one of its nodes,
// or if the draft's parent is no ancestor of `tip`.
void rebase(Draft& draft, const Repository& repository, const SnapshotId& tip);

}  // namespace zt::icechunk
