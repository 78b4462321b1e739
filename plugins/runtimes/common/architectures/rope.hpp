// Rope scaling, which config.json states in numbers and a GGUF partly in tensors.
#pragma once

#include "runtimes/common/architectures/model.hpp"

namespace zt::architectures {

inline constexpr std::string_view rope_tensor_names[] = {
    "rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight"};

struct GgufRope {
  sdk::Value::Entries keys{};  // less the architecture's name
  std::vector<sdk::TensorHandle> tensors{};
};

// Refuses a scaling that llama.cpp does not apply to the family.
GgufRope rope_to_gguf(const Model& model);

// The entries of rope_scaling; none if the GGUF has no scaling.
sdk::Value::Entries rope_to_transformers(const Model& model);

}  // namespace zt::architectures
