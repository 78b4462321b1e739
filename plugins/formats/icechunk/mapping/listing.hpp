// The tensors and attributes that a snapshot holds.
#pragma once

#include "icechunk/mapping/parts.hpp"

namespace zt::icechunk {

struct Listing {
  std::vector<sdk::Tensor> tensors;  // an array that we cannot decode is `unreadable`
  sdk::Value attributes;
};

Listing list_nodes(const sdk::Job& job, const Nodes& nodes, const PartMaker& parts);

}  // namespace zt::icechunk
