// The pre-tokenizers of byte-level BPE that llama.cpp has, by their structure in tokenizer.json.
#pragma once

#include "zt/sdk/value.hpp"

namespace zt::tokenizers {

struct Step {
  enum class Type {
    Split,        // isolates each match of `pattern`
    Digits,       // isolates each digit
    DigitRuns,    // isolates each run of digits
    Punctuation,  // isolates each run of punctuation
    Bytes,        // spells each byte as a character
    WordBytes,    // the same, after a split on GPT-2's pattern
    Other,        // llama.cpp has none such
  };

  bool operator==(const Step&) const = default;

  Type type;
  std::string pattern{};
};

struct PreTokenizer {
  // llama.cpp's, with spaces between them. The first is the one to write.
  std::string_view names;
  std::vector<Step> steps;
  bool ignore_merges = false;  // a word that is a token is taken whole
  bool add_bos = false;        // unless a key says otherwise
  bool nfc = false;            // as the published models have it; llama.cpp never normalizes
  // The published models that set `ignore_merges` get the same ids from llama.cpp without it.
  bool merges_reach_all = false;

  std::string_view name() const { return names.substr(0, names.find(' ')); }
};

// One entry of tokenizer.json's pre-tokenizer.
Step read_step(const sdk::Value& entry);
sdk::Value write_step(const Step& step);

// Each gives null if there is none.
const PreTokenizer* find_pre_tokenizer(std::string_view name);
const PreTokenizer* match_pre_tokenizer(std::vector<Step> steps, bool ignore_merges, bool nfc);

}  // namespace zt::tokenizers
