// Tensors that are stored in another shape than their own: see common/folded_shapes.hpp.
#pragma once

#include "zt/sdk/sink.hpp"

namespace zt::gguf {

class Unfolder {
 public:
  Unfolder(const sdk::Job& job, sdk::Value attributes);

  // A dense tensor gets its recorded shape. One in blocks keeps the rows that they lie in.
  void unfold(sdk::Tensor& tensor);
  // For hint::folded; null if no tensor was.
  sdk::Value stored_shapes() const { return sdk::hint_map(stored_shapes_); }

 private:
  sdk::Job job_;
  sdk::Value attributes_;
  bool has_records_ = false;
  sdk::Value::Entries stored_shapes_;
};

// The model with the shapes in which its tensors were stored, as far as their keys are still there.
sdk::Model folded(sdk::Model model);

}  // namespace zt::gguf
