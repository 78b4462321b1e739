// Gives each thing in a saved object a name: its keys and positions, joined with '.'.
#pragma once

#include "pytorch/storage.hpp"
#include "zt/sdk/provider.hpp"

namespace zt::pytorch {

struct Contents {
  std::vector<std::string> tensor_names;
  sdk::Value::Entries attributes;    // a list or dict of nothing but plain values is one
  std::vector<std::string> unknown;  // "'NAME' (CLASS)"
};

// Adds the tensors to the catalog. `lone_name` is for an object that is no list or dict.
Contents flatten(const sdk::Job& job, const SavedFile& saved, std::string_view lone_name,
                 const sdk::Catalog& catalog);

}  // namespace zt::pytorch
