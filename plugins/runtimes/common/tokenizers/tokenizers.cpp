#include "tokenizers.hpp"

#include "chat_templates.hpp"
#include "gguf_keys.hpp"
#include "pooling.hpp"
#include "pre_tokenizers.hpp"
#include "readers.hpp"
#include "special_tokens.hpp"
#include "tokenizer_json_writer.hpp"

namespace zt::tokenizers {
namespace {

using sdk::Value;

constexpr std::array<std::string_view, 11> file_names{"tokenizer.json",
                                                      "tokenizer_config.json",
                                                      "special_tokens_map.json",
                                                      "added_tokens.json",
                                                      "vocab.json",
                                                      "merges.txt",
                                                      "vocab.txt",
                                                      "chat_template.jinja",
                                                      "chat_template.json",
                                                      "modules.json",
                                                      "1_Pooling/config.json"};

// In the order in which Transformers prefers them.
Tokenizer read_tokenizer(const Folder& folder) {
  for (const auto read :
       {read_tokenizer_json, read_sentencepiece_model, read_vocab_and_merges, read_vocab_txt}) {
    if (std::optional<Tokenizer> tokenizer = read(folder)) {
      return *std::move(tokenizer);
    }
  }
  sdk::fail({"for", "none"}, ZT_ERROR_NOT_FOUND,
            "the model has no tokenizer, which llama.cpp needs; put its tokenizer.json or "
            "tokenizer.model beside config.json");
}

void force_pre_tokenizer(const sdk::Job& job, std::string_view name, Tokenizer& tokenizer) {
  if (tokenizer.kind == Kind::ByteLevel && find_pre_tokenizer(name) == nullptr) {
    job.warn("the pre-tokenizer ", in_quotes(name),
             " is not known here; a llama.cpp that lacks it too "
             "will not load the model");
  }
  tokenizer.pre = name;
}

Value json_file(const Value& content) {
  return Value::bytes(sdk::as_bytes(content.to_json(ZT_JSON_INDENTED) + "\n"));
}

// A named class would put its own pre-tokenizer in place of the one in tokenizer.json.
Value tokenizer_config(const Tokenizer& tokenizer, const Value& chat_template,
                       const Value& context_length) {
  const bool is_bert = tokenizer.kind == Kind::WordPiece;
  Value::Entries settings{{"tokenizer_class", Value::text("PreTrainedTokenizerFast")}};
  for (const SpecialRole& role : special_roles) {
    const std::optional<TokenId> id = tokenizer.ids.*role.id;
    if (id && !role.setting.empty() && !(is_bert && role.id == &SpecialIds::eos)) {
      settings.emplace_back(is_bert && role.id == &SpecialIds::bos ? "cls_token" : role.setting,
                            Value::text(tokenizer.vocabulary.text(*id)));
    }
  }
  std::vector<std::string> inputs{"input_ids", "attention_mask"};
  if (is_bert) {
    inputs.insert(inputs.begin() + 1, "token_type_ids");
  }
  settings.emplace_back("model_input_names", sdk::hint_names(inputs));
  settings.emplace_back("model_max_length", context_length.is_integer() ? context_length : Value());
  settings.emplace_back("clean_up_tokenization_spaces", Value::boolean(false));
  settings.emplace_back("chat_template", chat_template);
  return sdk::hint_map(std::move(settings));
}

Value::Entries special_ids(const Tokenizer& tokenizer, std::string_view chat_template) {
  Value::Entries ids;
  if (tokenizer.kind != Kind::WordPiece) {
    if (tokenizer.ids.bos) {
      ids.emplace_back("bos_token_id", Value::integer(*tokenizer.ids.bos));
    }
    std::vector<Value> ends;
    for (const TokenId id : end_tokens(tokenizer, chat_template)) {
      ends.push_back(Value::integer(id));
    }
    if (!ends.empty()) {
      ids.emplace_back("eos_token_id", ends.size() == 1 ? ends[0] : Value::array(ends));
    }
  }
  if (tokenizer.ids.pad) {
    ids.emplace_back("pad_token_id", Value::integer(*tokenizer.ids.pad));
  }
  return ids;
}

}  // namespace

GgufKeys to_gguf(const sdk::Job& job, const sdk::Source& source, const ToGgufOptions& options) {
  const Folder folder(job, source, options);
  Tokenizer tokenizer = read_tokenizer(folder);
  if (!options.pre.empty()) {
    force_pre_tokenizer(job, options.pre, tokenizer);
  }
  assign_special_ids(folder, tokenizer);
  if (options.rows > 0) {
    tokenizer.vocabulary.resize(options.rows);
  }
  GgufKeys result{{}, read_pooling_type(folder), tokenizer.strips_after_added};
  result.keys = write_keys(std::move(tokenizer));
  std::ranges::move(chat_template_keys(folder), std::back_inserter(result.keys));
  return result;
}

bool is_tokenizer_file(std::string_view name) {
  return contains(file_names, name) || contains(sentencepiece_files, name) ||
         name.starts_with(chat_templates_folder);
}

TransformersFiles to_transformers(const sdk::Job& job, const sdk::Source& source) {
  const Value attributes = source.attributes();
  const auto model_key = [&](std::string_view key) {
    return attributes[sdk::concat(sdk::text_or(attributes["general.architecture"], ""), ".", key)];
  };
  const Tokenizer tokenizer = read_keys(job, attributes);
  const Value config =
      tokenizer_config(tokenizer, chat_template_setting(attributes), model_key("context_length"));

  TransformersFiles result{{{"tokenizer.json", write_tokenizer_json(job, tokenizer)},
                            {"tokenizer_config.json", json_file(config)}},
                           special_ids(tokenizer, sdk::text_or(attributes[chat_template_key], ""))};
  for (const auto& [name, content] :
       pooling_files(model_key("pooling_type"), model_key("embedding_length"))) {
    result.files.emplace_back(name, json_file(content));
  }
  return result;
}

}  // namespace zt::tokenizers
