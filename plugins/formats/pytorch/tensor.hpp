// The calls with which a pickle rebuilds a tensor.
#pragma once

#include "pytorch/storage.hpp"

namespace zt::pytorch {

struct TensorCall {
  std::span<const Node* const> arguments;  // storage, offset, shape, strides, ...
  bool has_dtype = false;
  const Node* state = nullptr;  // Python attributes that were set on the tensor
};

// Looks through Parameters and the like. Nothing if the node is no dense tensor.
std::optional<TensorCall> match_tensor(const Node& node);

sdk::Tensor make_tensor(const sdk::Job& job, const SavedFile& saved, std::string name,
                        const TensorCall& call);

}  // namespace zt::pytorch
