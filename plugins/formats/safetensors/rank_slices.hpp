// The Safetensors files that torch.distributed.checkpoint writes for each rank:
// shard-RANK-model-00001-of-00001.safetensors, with the offset of each slice in its metadata.
#pragma once

#include "safetensors/header.hpp"
#include "zt/sdk/provider.hpp"

namespace zt::safetensors {

// Gives whole tensors. False, having done nothing, unless the input is such a set or one of it.
bool open_rank_slices(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog);

// Refuses such a file under another name, whose tensors would pass for whole ones.
void refuse_renamed_slices(const sdk::Job& job, const sdk::File& file, const Header& header);

}  // namespace zt::safetensors
