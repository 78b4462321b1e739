// Reads the long lists of tokenizer.json and vocab.json straight into a tokenizer.
#pragma once

#include "tokenizer.hpp"
#include "zt/sdk/job.hpp"

namespace zt::tokenizers {

// Takes `model.vocab` and `model.merges`, and gives the rest of the file, with those two empty.
sdk::Value parse_tokenizer_json(const sdk::Job& job, const std::string& text, Tokenizer& tokenizer);

void parse_vocab_json(const sdk::Job& job, const std::string& text, Tokenizer& tokenizer);

}  // namespace zt::tokenizers
