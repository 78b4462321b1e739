// Gives each thing in a saved object a name: its keys and positions, joined with '.'.
#pragma once

#include "pytorch/storage.hpp"

namespace zt::pytorch {

struct Contents {
  std::vector<sdk::Tensor> tensors;
  sdk::Value::Entries attributes;    // a list or dict of nothing but plain values is one
  std::vector<std::string> unknown;  // "'NAME' (CLASS)"
};

// `lone_name` is for an object that is no list or dict.
Contents flatten(const sdk::Job& job, const Saved& saved, std::string_view lone_name);

}  // namespace zt::pytorch
