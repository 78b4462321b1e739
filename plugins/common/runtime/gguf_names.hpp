// Tells llama.cpp's models from others.
#pragma once

#include <algorithm>

#include "common/runtime/names.hpp"
#include "zt/sdk/source.hpp"

namespace zt::common {

inline bool has_gguf_names(std::span<const sdk::TensorHandle> tensors) {
  return std::ranges::any_of(tensors, [](const sdk::TensorHandle& tensor) {
    return any_glob_matches(
        "blk.[0-9]* *.blk.[0-9]* token_embd.weight* per_layer_token_embd.weight", tensor->name);
  });
}

// Diffusion models are kept in GGUF too, with an architecture but under their own tensor names.
inline bool is_for_llama_cpp(const sdk::Source& source) {
  return source.attributes()["general.architecture"].is_text() &&
         (source.find("token_embd.weight") || has_gguf_names(source.tensors()));
}

}  // namespace zt::common
