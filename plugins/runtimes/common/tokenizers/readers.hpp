// Each way in which a folder keeps its tokenizer.
#pragma once

#include "folder.hpp"

namespace zt::tokenizers {

// Each gives nothing if the folder lacks its files.
std::optional<Tokenizer> read_tokenizer_json(const Folder& folder);
std::optional<Tokenizer> read_sentencepiece_model(const Folder& folder);
std::optional<Tokenizer> read_vocab_and_merges(const Folder& folder);
std::optional<Tokenizer> read_vocab_txt(const Folder& folder);

inline constexpr std::array<std::string_view, 3> sentencepiece_files{
    "tokenizer.model", "spiece.model", "sentencepiece.bpe.model"};

// `settings` has the entries of a BertNormalizer.
void check_bert_normalizer(const Folder& folder, const sdk::Value& settings);

}  // namespace zt::tokenizers
