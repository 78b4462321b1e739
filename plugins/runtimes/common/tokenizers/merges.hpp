// BPE's merges, and the scores that stand for them in SentencePiece.
#pragma once

#include "tokenizer.hpp"
#include "zt/sdk/job.hpp"

namespace zt::tokenizers {

// Fails unless each merge joins two tokens into a third.
void check_merges(const Tokenizer& tokenizer);

// Checks the merges and replaces them: a token's score is minus the rank of its first merge.
void merges_to_scores(Tokenizer& tokenizer);

// Every cut of a token into two, the best score first.
Texts merges_from_scores(const sdk::Job& job, const Vocabulary& vocabulary);

}  // namespace zt::tokenizers
