// Tokens that are found in a text before it is split.
#pragma once

#include "folder.hpp"

namespace zt::tokenizers {

// What to do with an added token whose id has another text.
enum class Conflict { Refuse, Rename };

// Adds the tokens of `listed`, which is tokenizer.json's array or null, and those of
// tokenizer_config.json and added_tokens.json.
void add_tokens(const Folder& folder, const sdk::Value& listed, Conflict conflict,
                Tokenizer& tokenizer);

}  // namespace zt::tokenizers
