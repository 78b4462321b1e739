// BPE's merges, and the scores that stand for them in SentencePiece.
#pragma once

#include "tokenizer.hpp"
#include "zt/sdk/job.hpp"

namespace zt::tokenizers {

// Adds one merge, joined from the pieces. The limit on their count is checked now and then.
template <class... Pieces>
void add_merge(const sdk::Job& job, Texts& merges, const Pieces&... pieces) {
  merges.push(pieces...);
  if (merges.size() % 4096 == 0) {
    job.check_limit(ZT_LIMIT_ARRAY_ITEMS, merges.size(), "the count of merges");
    job.check_limit(ZT_LIMIT_METADATA_BYTES, merges.bytes(), "the size of the merges");
  }
}

// Fails unless each merge joins two tokens into a third, and gives those.
std::vector<TokenId> check_merges(const sdk::Job& job, const Tokenizer& tokenizer);

// Checks the merges and replaces them: a token's score is minus the rank of its first merge.
void merges_to_scores(const sdk::Job& job, Tokenizer& tokenizer);

// Every cut of a token into two, the best score first.
Texts merges_from_scores(const sdk::Job& job, const Vocabulary& vocabulary);

}  // namespace zt::tokenizers
