// An array as one part of a tensor.
#pragma once

#include "common/zarr/chunk_decoder.hpp"
#include "icechunk/mapping/document.hpp"
#include "icechunk/repository/chunk_store.hpp"

namespace zt::icechunk {

class PartMaker {
 public:
  // Locating a part takes its manifest and a look at its file. That is done only on a local disk,
  // so that listing a remote repository costs no request for each array.
  PartMaker(const Repository& repository, bool checks_sources, bool is_local);

  // Located if the array is one raw run of a local file, and else served.
  sdk::Part part_of(const Node& node, const Document& document, zarr::ArrayMetadata array) const;

 private:
  std::shared_ptr<ChunkStore> store_;
  std::shared_ptr<zarr::ChunkDecoder> decoder_;
  bool is_local_;
};

}  // namespace zt::icechunk
