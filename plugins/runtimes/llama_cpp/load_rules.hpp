// The types that llama.cpp needs tensors and keys to have.
#pragma once

#include "zt/sdk/runtime.hpp"

namespace zt::llama_cpp {

// Whether it is f32 in a model whose matrices are narrower: by need, or because it is small.
bool stays_f32(const sdk::Tensor& tensor);
sdk::Value keep_wide(const sdk::Job& job, const sdk::Source& source);

// Refuses a tensor or key that an edit gave a type with which llama.cpp would stop.
void check_edit(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after);

}  // namespace zt::llama_cpp
