// A tokenizer as the `tokenizer.ggml.` keys of a GGUF.
#pragma once

#include "tokenizer.hpp"
#include "zt/sdk/job.hpp"

namespace zt::tokenizers {

sdk::Value::Entries write_keys(Tokenizer tokenizer);

// A key that is absent has llama.cpp's default.
Tokenizer read_keys(const sdk::Job& job, const sdk::Value& attributes);

}  // namespace zt::tokenizers
