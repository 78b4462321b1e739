// A family's rules for tensors, applied to one model.
#pragma once

#include "runtimes/common/architectures/steps.hpp"

namespace zt::architectures {

// One rule in one layer, for the weights or for the biases.
struct Mapping {
  const Tensor* rule;
  Position at;
  std::vector<std::string> transformers;  // with a name for each expert
  std::vector<std::string> gguf;
  Steps steps;  // towards the GGUF
};

// Those that the model's settings ask for, in the forms that it has, by layer. They point into it.
std::vector<Mapping> mappings_of(const Model& model);

// Refuses a tensor that is missing, or that has another shape than the settings give it.
void check_tensors(const Model& model, std::span<const Mapping> mappings);

// The other side's tensors. Refuses as check_tensors does, and a tensor that no rule names unless
// it is among `read_elsewhere`. Declares as a loss those that the family lists as one. A lifted
// weight gets the ggml type that holds it exactly, or else f32.
std::vector<sdk::TensorHandle> convert_tensors(
    const Model& model, const sdk::Edit& edit,
    std::span<const std::string_view> read_elsewhere = {});

}  // namespace zt::architectures
