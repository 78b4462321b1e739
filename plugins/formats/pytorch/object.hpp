// What a node of a pickle stands for, among the few things that can be had without running code.
#pragma once

#include "pytorch/tensor.hpp"

namespace zt::pytorch {

struct Object {
  enum class Sort : std::uint8_t { Scalar, List, Dict, Tensor, Unknown };

  Sort sort = Sort::Unknown;
  sdk::Value scalar{};
  // A list's items by number, a dict's by key, or the Python attributes of a tensor. Those of an
  // unknown object only tell how much work it was.
  std::vector<std::pair<std::string, const Node*>> children{};
  TensorCall tensor{};
  std::string class_name{};  // of an unknown object
};

Object interpret(const Node& node);

}  // namespace zt::pytorch
