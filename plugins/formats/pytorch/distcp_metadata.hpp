// The file `.metadata` of torch.distributed.checkpoint, which is a plain pickle.
#pragma once

#include <map>

#include "pytorch/pytorch.hpp"

namespace zt::pytorch {

// A range of a rank's file that is a whole torch.save file.
struct Chunk {
  common::Extents start{};
  common::Extents shape{};
  std::string file{};
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

struct Item {
  std::string name;
  std::optional<common::Extents> shape{};  // none for anything but a tensor, which has one chunk
  std::vector<Chunk> chunks{};
};

// In the order of the state dict.
std::vector<Item> read_distcp_metadata(const sdk::Job& job, const sdk::File& file);

}  // namespace zt::pytorch
