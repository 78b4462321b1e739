// Tokenizers, between the files of a Transformers folder and the keys of a GGUF.
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::tokenizers {

struct ToGgufOptions {
  // The embedding's rows. A smaller vocabulary is filled up with unused tokens. 0 takes its size.
  std::uint64_t rows = 0;
  // Forces llama.cpp's pre-tokenizer, and makes a warning of whatever else llama.cpp would do
  // differently. If empty, the tokenizer's structure decides.
  std::string_view pre{};
  // config.json, with the entries of its text_config at the top: for the ids of special tokens.
  sdk::Value config{};
};

struct GgufKeys {
  // Every `tokenizer.` key but `tokenizer.ggml.token_type_count`, in the types llama.cpp reads.
  sdk::Value::Entries keys;
  // For `ARCHITECTURE.pooling_type`; null unless the folder has a pooling module.
  sdk::Value pooling_type;
  // Whether special tokens swallow the spaces after them. llama.cpp does that if and only if
  // `general.name` has "phi3" or "phi-3" in it.
  bool needs_phi3_name = false;
};

// Reads the source's attachments. Refuses a tokenizer that is missing, or that llama.cpp would run
// differently.
GgufKeys to_gguf(const sdk::Job& job, const sdk::Source& source, const ToGgufOptions& options);

// Whether an attachment is a tokenizer's, a chat template's or the pooling module's, so that the
// keys of `to_gguf` stand for it.
bool is_tokenizer_file(std::string_view name);

struct TransformersFiles {
  // Attachments by name, as bytes: the tokenizer, its chat templates, and the pooling module.
  sdk::Value::Entries files;
  // For config.json and generation_config.json: those of `bos_token_id`, `eos_token_id` (a list if
  // there are several) and `pad_token_id` that the GGUF has.
  sdk::Value::Entries special_ids;
};

// Reads the source's attributes: the `tokenizer.` keys, and its architecture's `pooling_type`.
TransformersFiles to_transformers(const sdk::Job& job, const sdk::Source& source);

}  // namespace zt::tokenizers
