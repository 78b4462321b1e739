// Finding the files that a .zt root names.
#pragma once

#include <functional>

#include "zt/store.hpp"

namespace zt {

// One entry of a root's shard table.
struct Shard {
  std::string name{};
  std::uint64_t size = 0;
  std::string digest{};  // of the whole file
};

// Gives the shard's bytes, or throws NotFound.
using ShardResolver = std::function<std::shared_ptr<const Store>(const Shard&)>;

}  // namespace zt
