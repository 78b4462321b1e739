// Finding and checking the shards of a root (specification, section 7 and appendix B).
#pragma once

#include "store/folder.hpp"
#include "zt/manifest.hpp"

namespace zt {

// "model.zt" and "00001" give "model-00001.zt".
std::string positional_name(std::string_view root, std::string_view shard);

// Seeks a shard of `table` by name beside the root, and then by identity. It borrows its arguments.
ShardResolver neighbour_resolver(const Context& context, const Folder& folder,
                                 std::string_view root, std::span<const Shard> table);

// Resolves each shard, and checks its frame and its size. NotFound names all that are missing.
std::vector<std::shared_ptr<const Store>> open_shards(std::span<const Shard> shards,
                                                      const ShardResolver& resolver);

std::string file_digest(const Context& context, const Store& file, DigestAlgorithm algorithm);

struct ShardFile {
  const Shard* shard = nullptr;
  const Store* file = nullptr;
};

// ShardIdentity unless each file has its shard's digest. An unknown algorithm passes.
void check_shard_digests(const Context& context, std::span<const ShardFile> shards);

// Makes each shard that has a part without a digest carry its entry through any transform or merge.
void keep_needed_shard_digests(const Manifest& manifest,
                               std::span<std::shared_ptr<const Store>> shards);

// For a conversion: checks the shards that carry their entries, where it would read a part from
// one that has no digest to check. It warns of digests that cannot be checked at all.
void check_parts_without_digests(const Context& context, const Catalog& catalog);

}  // namespace zt
