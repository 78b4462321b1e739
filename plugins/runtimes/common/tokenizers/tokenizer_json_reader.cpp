// Works out from the structure of tokenizer.json which of llama.cpp's tokenizers it is.
#include <absl/strings/escaping.h>

#include "added_tokens.hpp"
#include "merges.hpp"
#include "post_processor.hpp"
#include "pre_tokenizers.hpp"
#include "readers.hpp"
#include "vocab_json.hpp"

namespace zt::tokenizers {
namespace {

using sdk::Value;

constexpr std::string_view file_name = "tokenizer.json";

bool is(const Value& value, std::string_view text) {
  return value.is_text() && value.as_text() == text;
}

// The steps of a stage, out of any sequences. `list` is the key of a sequence's items.
void flatten(const Value& stage, std::string_view list, std::vector<Value>& steps) {
  if (is(stage["type"], "Sequence")) {
    const Value items = stage[list];
    for (std::size_t i = 0; i < items.size(); ++i) {
      flatten(items.item(i), list, steps);
    }
  } else if (!stage.is_null()) {
    steps.push_back(stage);
  }
}

struct Pipeline {
  explicit Pipeline(const Value& file) : model(file["model"]) {
    flatten(file["normalizer"], "normalizers", normalizers);
    flatten(file["pre_tokenizer"], "pretokenizers", pre_tokenizers);
    flatten(file["post_processor"], "processors", post_processors);
  }

  Value model;
  std::vector<Value> normalizers;
  std::vector<Value> pre_tokenizers;
  std::vector<Value> post_processors;
};

std::string lacks(std::string_view what, const Value& step) {
  return sdk::concat("llama.cpp has nothing for the tokenizer's ", what, " ",
                     in_quotes(step.to_json()));
}

// Older files do not name the model's type.
Kind kind_of(const Pipeline& pipeline) {
  const Value& model = pipeline.model;
  const Value type = model["type"];
  if (type.is_null() ? model.contains("merges") : is(type, "BPE")) {
    const auto to_bytes = [](const Value& step) { return is(step["type"], "ByteLevel"); };
    return std::ranges::any_of(pipeline.pre_tokenizers, to_bytes) ? Kind::ByteLevel
                                                                  : Kind::SentencePiece;
  }
  if (type.is_null() ? model["vocab"].is_array() : is(type, "Unigram")) {
    return Kind::Unigram;
  }
  if (type.is_null() ? model.contains("max_input_chars_per_word") : is(type, "WordPiece")) {
    return Kind::WordPiece;
  }
  sdk::fail(ZT_ERROR_UNSUPPORTED, "llama.cpp has no tokenizer of the type ",
            in_quotes(type.to_json()));
}

void check_bpe_settings(const Folder& folder, const Value& model, std::string_view pre) {
  for (const char* name : {"continuing_subword_prefix", "end_of_word_suffix", "dropout"}) {
    const Value value = model[name];
    const bool is_number = value.is_integer() || value.is_float();
    if (is_number ? value.as_double() != 0 : !sdk::text_or(value, "").empty()) {
      folder.mismatch(lacks(name, value), pre);
    }
  }
}

void read_byte_level(const Folder& folder, const Pipeline& pipeline, Tokenizer& tokenizer) {
  const auto is_nfc = [](const Value& step) { return is(step["type"], "NFC"); };
  const bool ignore_merges = sdk::is_set(pipeline.model["ignore_merges"]);
  std::vector<Step> steps;
  std::ranges::transform(pipeline.pre_tokenizers, std::back_inserter(steps), read_step);
  const bool nfc = std::ranges::any_of(pipeline.normalizers, is_nfc);

  if (const PreTokenizer* match = match_pre_tokenizer(steps, ignore_merges, nfc)) {
    tokenizer.pre = match->name();
  } else if (const PreTokenizer* near = match_pre_tokenizer(steps, !ignore_merges, nfc)) {
    folder.mismatch(sdk::concat("llama.cpp's pre-tokenizer '", near->name(),
                                "' has ignore_merges fixed at ", ignore_merges ? "false" : "true"),
                    near->name());
  } else if (folder.options().pre.empty()) {
    folder.mismatch(lacks("pre-tokenizer", Value::array(pipeline.pre_tokenizers)), "NAME");
  }
  for (const Value& step : pipeline.normalizers) {
    if (!is_nfc(step)) {
      folder.mismatch(lacks("normalizer", step), tokenizer.pre);
    }
  }
  check_bpe_settings(folder, pipeline.model, tokenizer.pre);
  check_merges(folder.job(), tokenizer);
}

bool marks_spaces(const Value& step) {
  return is(step["type"], "Replace") && is(step["pattern"]["String"], " ") &&
         is(step["content"], space_mark);
}

bool is_metaspace(const Value& step) {
  return is(step["type"], "Metaspace") && is(step["replacement"], space_mark);
}

bool adds_prefix(const Value& step) {
  if (is_metaspace(step)) {
    return flag_or(step["add_prefix_space"], true) && !is(step["prepend_scheme"], "never");
  }
  return is(step["type"], "Prepend") && is(step["prepend"], space_mark);
}

bool splits_on_spaces(const Value& step) {
  return is(step["type"], "Split") && is(step["pattern"]["String"], " ") &&
         !sdk::is_set(step["invert"]);
}

// Whether a split before each space would keep BPE from making some token.
bool has_inner_spaces(const Vocabulary& vocabulary) {
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.text(id).find(space_mark, 1) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

void read_sentencepiece(const Folder& folder, const Pipeline& pipeline, Tokenizer& tokenizer) {
  bool marked = false;
  for (const Value& step : pipeline.normalizers) {
    marked = marked || marks_spaces(step);
    if (!marks_spaces(step) && !adds_prefix(step)) {
      folder.mismatch(lacks("normalizer", step));
    }
  }
  for (const Value& step : pipeline.pre_tokenizers) {
    if (is_metaspace(step) &&
        !(flag_or(step["split"], true) && has_inner_spaces(tokenizer.vocabulary))) {
      marked = true;
    } else if (!(marked && splits_on_spaces(step))) {  // by then there is no space to split on
      folder.mismatch(lacks("pre-tokenizer", step));
    }
  }
  if (!marked || !sdk::is_set(pipeline.model["byte_fallback"])) {
    folder.mismatch(
        "llama.cpp needs a BPE tokenizer to be byte-level, or to mark spaces as "
        "SentencePiece does and have byte_fallback");
  }
  if (sdk::is_set(pipeline.model["ignore_merges"])) {
    folder.mismatch("llama.cpp's SentencePiece has ignore_merges fixed at false");
  }
  check_bpe_settings(folder, pipeline.model, tokenizer.pre);
  merges_to_scores(folder.job(), tokenizer);
}

bool removes_extra_spaces(const Value& step) {
  return is(step["type"], "WhitespaceSplit") ||
         (splits_on_spaces(step) && is(step["behavior"], "Removed")) ||
         (is(step["type"], "Replace") && is(step["pattern"]["Regex"], " {2,}") &&
          (is(step["content"], " ") || is(step["content"], space_mark)));
}

void read_unigram(const Folder& folder, const Pipeline& pipeline, Tokenizer& tokenizer) {
  std::vector<Value> steps = pipeline.normalizers;
  steps.insert(steps.end(), pipeline.pre_tokenizers.begin(), pipeline.pre_tokenizers.end());
  tokenizer.remove_extra_whitespaces = std::ranges::any_of(steps, removes_extra_spaces);
  for (const Value& step : steps) {
    const Value type = step["type"];
    if (is(type, "Precompiled") && tokenizer.charsmap.empty()) {
      if (!absl::Base64Unescape(sdk::text_or(step["precompiled_charsmap"], ""),
                                &tokenizer.charsmap)) {
        sdk::fail(ZT_ERROR_MALFORMED, "precompiled_charsmap must be base 64");
      }
    } else if (is(type, "WhitespaceSplit") && tokenizer.charsmap.empty()) {
      folder.mismatch(
          "the tokenizer splits on tabs and line ends, which llama.cpp does only with "
          "a Precompiled normalizer");
    } else if (!removes_extra_spaces(step) && !marks_spaces(step) && !is_metaspace(step) &&
               !adds_prefix(step) && !(is(type, "Strip") && tokenizer.remove_extra_whitespaces)) {
      folder.mismatch(lacks("step", step));
    }
  }
  if (sdk::is_set(pipeline.model["byte_fallback"])) {
    folder.mismatch("llama.cpp's Unigram has byte_fallback fixed at false");
  }
  if (const auto id = sdk::number_or(pipeline.model["unk_id"], UINT64_MAX);
      id < tokenizer.vocabulary.size()) {
    tokenizer.ids.unk = static_cast<TokenId>(id);
  }
}

void read_word_piece(const Folder& folder, const Pipeline& pipeline) {
  const auto is_only = [](const std::vector<Value>& steps, std::string_view type) {
    return steps.size() == 1 && is(steps[0]["type"], type);
  };
  if (is_only(pipeline.normalizers, "BertNormalizer")) {
    check_bert_normalizer(folder, pipeline.normalizers[0]);
  } else {
    folder.mismatch(lacks("normalizer", Value::array(pipeline.normalizers)));
  }
  if (!is_only(pipeline.pre_tokenizers, "BertPreTokenizer")) {
    folder.mismatch(lacks("pre-tokenizer", Value::array(pipeline.pre_tokenizers)));
  }
  if (const Value prefix = pipeline.model["continuing_subword_prefix"]; !is(prefix, "##")) {
    folder.mismatch(lacks("continuing_subword_prefix", prefix));
  }
}

Pipeline read_model(const Folder& folder, const Value& file, Tokenizer& tokenizer) {
  Pipeline pipeline(file);
  if (tokenizer.vocabulary.size() == 0) {
    sdk::fail(ZT_ERROR_MALFORMED, "its model has no vocabulary");
  }
  tokenizer.kind = kind_of(pipeline);
  tokenizer.ids.unk = tokenizer.vocabulary.find(sdk::text_or(pipeline.model["unk_token"], ""));
  switch (tokenizer.kind) {
    case Kind::ByteLevel:
      read_byte_level(folder, pipeline, tokenizer);
      return pipeline;
    case Kind::WordPiece:
      read_word_piece(folder, pipeline);
      return pipeline;
    case Kind::SentencePiece:
      read_sentencepiece(folder, pipeline, tokenizer);
      break;
    case Kind::Unigram:
      read_unigram(folder, pipeline, tokenizer);
      break;
  }
  tokenizer.add_space_prefix = std::ranges::any_of(pipeline.normalizers, adds_prefix) ||
                               std::ranges::any_of(pipeline.pre_tokenizers, adds_prefix);
  return pipeline;
}

}  // namespace

std::optional<Tokenizer> read_tokenizer_json(const Folder& folder) {
  std::optional<std::string> text = folder.read(file_name);
  if (!text) {
    return std::nullopt;
  }
  return in_file(file_name, [&] {
    Tokenizer tokenizer = folder.new_tokenizer(Kind::ByteLevel);
    const Value file = parse_tokenizer_json(folder.job(), *text, tokenizer);
    text.reset();
    const Pipeline pipeline = read_model(folder, file, tokenizer);
    add_tokens(folder, file["added_tokens"], Conflict::Refuse, tokenizer);
    read_post_processors(folder, pipeline.post_processors, tokenizer);
    return tokenizer;
  });
}

}  // namespace zt::tokenizers
