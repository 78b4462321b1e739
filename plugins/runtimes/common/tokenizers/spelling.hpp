// The tokens that llama.cpp spells or types otherwise than Transformers.
#pragma once

#include "tokenizer.hpp"

namespace zt::tokenizers {

// Afterwards every id has a token.
void spell_for_llama_cpp(Tokenizer& tokenizer);

// Also drops the placeholders at the end.
void spell_for_transformers(Tokenizer& tokenizer);

}  // namespace zt::tokenizers
