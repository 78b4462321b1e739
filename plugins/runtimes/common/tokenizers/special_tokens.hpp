// Special tokens, and those that end generation.
#pragma once

#include "folder.hpp"

namespace zt::tokenizers {

// Fills in the ids that the tokenizer's own file has left open.
void assign_special_ids(const Folder& folder, Tokenizer& tokenizer);

// All that end generation, `eos` first. The template tells which others the model ends a turn with.
std::vector<TokenId> end_tokens(const Tokenizer& tokenizer, std::string_view chat_template);

}  // namespace zt::tokenizers
