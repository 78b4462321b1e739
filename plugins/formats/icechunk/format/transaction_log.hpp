// A transaction log: what one commit changed.
#pragma once

#include <set>

#include "icechunk/format/manifest.hpp"
#include "icechunk/format/path.hpp"

namespace zt::icechunk {

struct Move {
  NodeId node;
  Path from;
  Path to;
  bool is_array = false;
};

struct TransactionLog {
  // A node is in one of the three at most. "Updated" is about its zarr.json.
  struct NodeChanges {
    std::set<NodeId> added;
    std::set<NodeId> deleted;
    std::set<NodeId> updated;
  };

  NodeChanges groups;
  NodeChanges arrays;
  // The chunks that were written or deleted, in the order of their indices.
  std::map<NodeId, std::vector<ChunkIndex>> chunks;
  std::vector<Move> moves;

  NodeChanges& of(bool is_array) { return is_array ? arrays : groups; }
  // Every node that it mentions.
  std::set<NodeId> touched() const;
};

TransactionLog decode_transaction_log(const sdk::Job& job, std::string_view file);
std::string encode(const SnapshotId& id, const TransactionLog& log);

}  // namespace zt::icechunk
