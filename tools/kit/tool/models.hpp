// The models on which transforms, recipes and runtimes are tested.
#pragma once

#include "zt/catalog.hpp"

namespace zt::kit {

struct Model {
  std::string name{};  // as it reads after "on": "an empty model"
  Catalog catalog{};
  bool foreign = false;  // none of its names or keys belongs to any runtime
};

// Usual, empty and odd ones. They are the same on every call.
std::vector<Model> built_in_models();

// A PEFT adapter for the built-in model with Transformers' names.
Catalog built_in_adapter();

}  // namespace zt::kit
