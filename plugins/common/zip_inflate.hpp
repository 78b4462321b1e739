// Reads deflated zip members by range.
#pragma once

#include "common/stored_array.hpp"

namespace zt::common {

// No deflate stream grows by more than this.
inline constexpr std::uint64_t best_deflate_ratio = 1032;

// A read goes on from the nearest checkpoint where an earlier one stopped. All members of an
// archive share a fixed number of such checkpoints, so memory does not follow their count or size.
class Inflater {
 public:
  struct CheckpointCache;

  Inflater();
  StoredBytes open(std::string name, const StoredBytes& deflated, std::uint64_t length,
                   std::optional<std::uint32_t> crc) const;

 private:
  std::shared_ptr<CheckpointCache> checkpoints_;
};

}  // namespace zt::common
