// Finding the files that a .zt root names.
#pragma once

#include <functional>

#include "zt/digest.hpp"
#include "zt/store.hpp"

namespace zt {

// One entry of a root's shard table.
struct Shard {
  std::string name{};
  std::uint64_t size = 0;
  std::string digest{};  // of the whole file

  bool operator==(const Shard&) const = default;
};

// The entry for any .zt file, which is read whole.
ZT_API Shard identify_shard(std::string name, const Store& file,
                            DigestAlgorithm algorithm = DigestAlgorithm::Xxh3);

// Gives the shard's bytes, or throws NotFound.
using ShardResolver = std::function<std::shared_ptr<const Store>(const Shard&)>;

// For the root "DIR/STEM.zt", the shard NAME is "DIR/STEM-NAME.zt".
ZT_API ShardResolver positional_resolver(std::string_view root);
// A shard with the digest ALGORITHM:HEX is "FOLDER/blobs/ALGORITHM/HEX".
ZT_API ShardResolver content_addressed_resolver(std::string_view folder);
// A shard is the file in `folder` that has its size and digest. No file is hashed twice.
ZT_API ShardResolver identity_resolver(std::string_view folder);

}  // namespace zt
