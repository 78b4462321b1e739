// The digests of whole shards, which are all that vouches for a part that has none of its own.
#pragma once

#include "zt/context.hpp"
#include "zt/shards.hpp"

namespace zt {

struct ShardFile {
  const Shard* shard = nullptr;
  const Store* file = nullptr;
};

// ShardIdentity unless each file has its shard's digest. An unknown algorithm passes.
void check_shard_digests(const Context& context, std::span<const ShardFile> shards);

// The same file, which now carries its entry through any transform or merge.
std::shared_ptr<const Store> with_shard_entry(std::shared_ptr<const Store> file, Shard shard);

// For a conversion: checks the shards that carry their entries, where it would read a part from
// one that has no digest to check. It warns of digests that cannot be checked at all.
void check_parts_without_digests(const Context& context, const Catalog& catalog);

}  // namespace zt
