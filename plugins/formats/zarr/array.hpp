// An array whose chunks are files in its folder.
#pragma once

#include "common/zarr/chunk_decoder.hpp"

namespace zt::zarr {

// `json` is its zarr.json, and `prefix` its folder, which ends in '/' or is empty.
sdk::Part array_part(const sdk::Folder& root, const std::string& prefix, const sdk::Value& json,
                     const std::shared_ptr<ChunkDecoder>& decoder, bool is_remote);

}  // namespace zt::zarr
