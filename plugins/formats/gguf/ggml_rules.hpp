// What ggml and llama.cpp ask of a file, beyond what the format can express.
#pragma once

#include "zt/sdk/sink.hpp"

namespace zt::gguf {

// Refuses what ggml would not load, with the option strict=false as the remedy.
void check_ggml_loads(std::span<const sdk::Tensor> tensors, const sdk::Value::Entries& keys);

// Warns if a model from another format lacks the names or keys that llama.cpp looks for.
void warn_unless_llama_runs(const sdk::Job& job, const sdk::Model& model);

}  // namespace zt::gguf
