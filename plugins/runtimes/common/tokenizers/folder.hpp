// The files of a Transformers model, as the readers of its tokenizer see them.
#pragma once

#include "tokenizer.hpp"
#include "tokenizers.hpp"

namespace zt::tokenizers {

// Runs `body`, and starts the cause of its error with the name of a file.
template <class Body>
decltype(auto) in_file(std::string_view name, const Body& body) {
  try {
    return body();
  } catch (sdk::Error& error) {
    error.cause = sdk::concat(name, ": ", error.cause);
    throw;
  }
}

inline bool flag_or(const sdk::Value& value, bool fallback) {
  return value.kind() == ZT_KIND_BOOL ? value.as_bool() : fallback;
}

class Folder {
 public:
  Folder(const sdk::Job& job, const sdk::Source& source, ToGgufOptions options);

  const sdk::Job& job() const { return job_; }
  const ToGgufOptions& options() const { return options_; }
  std::vector<std::string> names() const { return source_.attachment_names(); }
  std::optional<std::string> read(std::string_view name) const;
  // Null if there is no such file.
  sdk::Value read_json(std::string_view name) const;

  // An entry of tokenizer_config.json or special_tokens_map.json; null if neither has it.
  sdk::Value setting(std::string_view name) const;
  // "GPT2" for GPT2Tokenizer and GPT2TokenizerFast; the model's type if no class is named.
  std::string tokenizer_class() const;

  // An empty tokenizer with room for the model's tokens.
  Tokenizer new_tokenizer(Kind kind) const;
  // Refuses what llama.cpp would do differently, or warns of it if a pre-tokenizer is forced.
  // `pre` is the one to suggest.
  void mismatch(std::string_view cause, std::string_view pre = "default") const;

 private:
  sdk::Job job_;
  const sdk::Source& source_;
  ToGgufOptions options_;
  std::array<sdk::Value, 2> settings_;  // the first that has an entry decides
};

}  // namespace zt::tokenizers
