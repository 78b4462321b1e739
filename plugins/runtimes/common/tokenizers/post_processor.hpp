// The post-processor of tokenizer.json, which puts special tokens around a text.
#pragma once

#include "folder.hpp"

namespace zt::tokenizers {

// Sets `add_bos`, `add_eos` and `add_sep`, and the ids that they add.
void read_post_processors(const Folder& folder, const std::vector<sdk::Value>& steps,
                          Tokenizer& tokenizer);

sdk::Value write_post_processor(const Tokenizer& tokenizer);

}  // namespace zt::tokenizers
