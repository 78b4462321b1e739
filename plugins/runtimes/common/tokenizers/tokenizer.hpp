// A tokenizer in the terms that llama.cpp and Transformers share.
#pragma once

#include <algorithm>
#include <array>

#include "vocabulary.hpp"

namespace zt::tokenizers {

template <class Range, class Item>
bool contains(const Range& range, const Item& item) {
  return std::ranges::find(range, item) != range.end();
}

enum class Kind { ByteLevel, SentencePiece, Unigram, WordPiece };

// The ids of special tokens. As in llama.cpp, WordPiece's [CLS] is `bos`.
struct SpecialIds {
  using Member = std::optional<TokenId> SpecialIds::*;

  std::optional<TokenId> bos{};
  std::optional<TokenId> eos{};
  std::optional<TokenId> unk{};
  std::optional<TokenId> sep{};
  std::optional<TokenId> pad{};
  std::optional<TokenId> mask{};
  std::optional<TokenId> eot{};  // two more tokens that end generation
  std::optional<TokenId> eom{};
};

struct SpecialRole {
  SpecialIds::Member id;
  std::string_view key;      // after "tokenizer.ggml."
  std::string_view setting;  // in tokenizer_config.json, if it has one
};

inline constexpr std::array<SpecialRole, 8> special_roles{{
    {&SpecialIds::bos, "bos_token_id", "bos_token"},
    {&SpecialIds::eos, "eos_token_id", "eos_token"},
    {&SpecialIds::unk, "unknown_token_id", "unk_token"},
    {&SpecialIds::sep, "seperator_token_id", "sep_token"},  // spelled as llama.cpp does
    {&SpecialIds::pad, "padding_token_id", "pad_token"},
    {&SpecialIds::mask, "mask_token_id", "mask_token"},
    {&SpecialIds::eot, "eot_token_id", ""},
    {&SpecialIds::eom, "eom_token_id", ""},
}};

struct Tokenizer {
  Vocabulary vocabulary;  // in Transformers' spelling
  Kind kind = Kind::ByteLevel;
  Texts merges{};               // each "left right", the best first
  std::string pre = "default";  // llama.cpp's name for the pre-tokenizer of ByteLevel
  std::string charsmap{};       // Unigram's precompiled normalizer
  SpecialIds ids{};
  bool add_bos = false;
  bool add_eos = false;
  bool add_sep = false;  // between the two texts of a pair
  bool add_space_prefix = false;
  bool remove_extra_whitespaces = false;
  bool strips_after_added = false;  // added tokens swallow the spaces after them, as in Phi-3
};

// With `strips_after_added`, llama.cpp needs these tokens and "</s>", and leaves these as they are.
inline constexpr std::array<std::string_view, 3> never_stripping{"<unk>", "<s>", "<|endoftext|>"};

}  // namespace zt::tokenizers
