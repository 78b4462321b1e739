// Where each part of a model goes in a .zt file or a set of them.
#pragma once

#include "pipeline/sink.hpp"
#include "zt/manifest.hpp"

namespace zt {

// For each part, the index of the first that has the same decoded bytes: its own if no earlier one
// has. Equality is confirmed on the bytes, and the cost is linear in them whatever they are.
std::vector<std::size_t> find_duplicates(const Context& context, std::span<const StreamItem> parts);

// The manifest of a model, with its blobs placed as if they were raw. It borrows the model.
class BlobLayout {
 public:
  // One part. Slots are in canonical order: by tensor name, then by part name.
  struct Slot {
    StreamItem item{};
    ManifestPart* entry = nullptr;
    const Slot* original = nullptr;  // the earlier slot whose blob this one shares
    std::size_t file = 0;            // 0 for the root, and 1 for the first shard
  };

  // Refuses what a manifest cannot hold, and finds the duplicates.
  BlobLayout(const Context& context, const Model& model, std::uint64_t alignment);
  BlobLayout(BlobLayout&&) = delete;  // its slots point into it

  // Moves the blobs to data shards of at most that size, or of one blob where it is larger.
  void cut_into_shards(std::uint64_t max_shard_size, DigestAlgorithm algorithm);
  // Gives each duplicate the blob and the digest that the first of its kind has now.
  void share_blobs();

  std::span<const Slot> slots() const { return slots_; }
  Manifest& manifest() { return manifest_; }
  std::uint64_t root_data_end() const { return root_data_end_; }
  std::uint64_t root_size() const;

 private:
  void describe(const Model& model);
  void place(Slot& slot, std::uint64_t& end) const;

  std::uint64_t alignment_;
  Manifest manifest_;
  std::vector<Slot> slots_;
  std::uint64_t root_data_end_;
};

}  // namespace zt
