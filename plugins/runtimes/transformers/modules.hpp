// What kind of module a weight belongs to. A checkpoint does not say, so its name must.
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::transformers {

enum class ModuleKind : std::uint8_t {
  Other,  // no matrix named "*.weight", and no stack
  Embedding,
  Head,
  Expert,  // one of a layer's, which the runtimes load as one module
  Stack,   // all experts of a layer
  Linear,
  KeptDense,  // a router, a layer of another tower, or one that the model's code reads itself
};

class Modules {
 public:
  Modules(const sdk::Job& job, const sdk::Source& source);

  // A map: a model without a config.json is refused.
  const sdk::Value& config() const { return config_; }
  ModuleKind kind_of(const sdk::Tensor& tensor) const;

 private:
  sdk::Value config_;
  bool has_conv1d_;
};

// Without any ".weight".
std::string module_of(const sdk::Tensor& weight);
// The word in its name that says that it is of a vision or audio tower; else empty.
std::string_view tower_of(std::string_view name);
// The dtype of a dense tensor in f32, f16 or bf16; else that of the model's first such tensor.
std::string_view float_type_for(const sdk::Tensor& tensor, std::span<const sdk::TensorHandle> all);

}  // namespace zt::transformers
