// The groups and arrays that hold a model.
#pragma once

#include "common/zarr/metadata.hpp"
#include "icechunk/format/snapshot.hpp"
#include "icechunk/mapping/chunking.hpp"
#include "zt/sdk/sink.hpp"

namespace zt::icechunk {

struct TreeOptions {
  std::uint64_t chunk_size = 0;
  const zarr::ByteCodec* compressor = nullptr;
  int level = 0;
  bool extension_types = false;
  bool is_virtual = false;
};

// The array that holds one part. Its nodes are those of Tree::nodes, which may move into a draft.
struct PartArray {
  const Path* path = nullptr;
  Node* node = nullptr;
  const Node* group = nullptr;  // of the tensor's parts; null for a dense tensor
  std::size_t tensor = 0;
  std::size_t part = 0;
  Chunking chunking;
  zarr::Compression compression;
  bool is_virtual = false;
  const zarr::DataType* type = nullptr;
  sdk::Value attributes{};
  sdk::Value::Entries record{};  // but for the digest
  std::string parent_digest{};   // of the array at its path in the parent, if that has one
};

struct Tree {
  Nodes nodes;                    // with no ids and no manifests
  std::vector<PartArray> arrays;  // in the order of their tensors' names
};

// Until set_digest(), an array has the digest of the one at its path in `parent`, so that their
// zarr.json differ only where their metadata does. Without such a one it has no zarr.json yet.
Tree tree_of(const sdk::Job& job, const sdk::Model& model, const TreeOptions& options,
             const Nodes& parent);

// Call it once the array has its id and its manifests.
void set_digest(const TreeOptions& options, const PartArray& array, std::string_view digest);

}  // namespace zt::icechunk
