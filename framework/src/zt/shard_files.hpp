// Finding and checking the shards of a root (specification, section 7 and appendix B).
#pragma once

#include "store/folder.hpp"
#include "zt/context.hpp"
#include "zt/shards.hpp"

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

}  // namespace zt
