// Icechunk repositories of Zarr arrays. Includes point one way:
//
//   format/      the files of the Icechunk specification, to and from bytes
//   repository/  refs, history, finding chunks, and commits, over a folder
//   mapping/     tensors as nodes, and nodes as tensors
#pragma once

#include "zt/sdk/provider.hpp"
#include "zt/sdk/sink.hpp"

namespace zt::icechunk {

sdk::Provider provider();
sdk::Sink sink();

}  // namespace zt::icechunk
