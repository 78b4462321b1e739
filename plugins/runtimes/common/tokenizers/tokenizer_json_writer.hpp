// Writes tokenizer.json, in the forms that old and new releases of `tokenizers` both read.
#pragma once

#include "tokenizer.hpp"
#include "zt/sdk/job.hpp"

namespace zt::tokenizers {

// Gives the file's bytes.
sdk::Value write_tokenizer_json(const sdk::Job& job, const Tokenizer& tokenizer);

}  // namespace zt::tokenizers
