#include "tokenizer_json_writer.hpp"

#include <absl/strings/escaping.h>

#include "post_processor.hpp"
#include "pre_tokenizers.hpp"
#include "rapidjson.hpp"

namespace zt::tokenizers {
namespace {

using sdk::concat;
using Writer = rapidjson::Writer<rapidjson::StringBuffer>;

// As JSON.
struct Stages {
  std::string normalizer = "null";
  std::string pre_tokenizer = "null";
  std::string decoder = "null";
};

std::string sequence(std::string_view list, const std::vector<std::string>& steps) {
  if (steps.size() < 2) {
    return steps.empty() ? "null" : steps[0];
  }
  std::string text = concat(R"({"type":"Sequence",")", list, R"(":[)");
  for (const std::string& step : steps) {
    text += step + ",";
  }
  text.back() = ']';
  return text + "}";
}

Stages byte_level_stages(const PreTokenizer& pre) {
  std::vector<std::string> steps;
  steps.reserve(pre.steps.size());
  for (const Step& step : pre.steps) {
    steps.push_back(write_step(step).to_json());
  }
  return {pre.nfc ? R"({"type":"NFC"})" : "null", sequence("pretokenizers", steps),
          write_step({Step::Type::WordBytes}).to_json()};
}

// Unlike Metaspace, Prepend also adds to a text that starts with a space, as llama.cpp does.
Stages sentencepiece_stages(const Tokenizer& tokenizer) {
  std::vector<std::string> normalizers{
      R"({"type":"Replace","pattern":{"String":" "},"content":"▁"})"};
  std::vector<std::string> decoders{R"({"type":"Replace","pattern":{"String":"▁"},"content":" "})",
                                    R"({"type":"ByteFallback"})", R"({"type":"Fuse"})"};
  if (tokenizer.add_space_prefix) {
    normalizers.insert(normalizers.begin(), R"({"type":"Prepend","prepend":"▁"})");
    decoders.emplace_back(R"({"type":"Strip","content":" ","start":1,"stop":0})");
  }
  return {.normalizer = sequence("normalizers", normalizers),
          .decoder = sequence("decoders", decoders)};
}

Stages unigram_stages(const Tokenizer& tokenizer) {
  const bool prefix = tokenizer.add_space_prefix || tokenizer.remove_extra_whitespaces;
  const std::string metaspace =
      concat(R"({"type":"Metaspace","replacement":"▁","add_prefix_space":)",
             prefix ? R"(true,"prepend_scheme":"always")" : R"(false,"prepend_scheme":"never")",
             R"(,"split":)", tokenizer.remove_extra_whitespaces ? "true}" : "false}");
  Stages stages{.pre_tokenizer = metaspace, .decoder = metaspace};
  std::string split =
      R"({"type":"Split","pattern":{"String":" "},"behavior":"Removed","invert":false})";
  if (!tokenizer.charsmap.empty()) {
    stages.normalizer = concat(R"({"type":"Precompiled","precompiled_charsmap":")",
                               absl::Base64Escape(tokenizer.charsmap), R"("})");
    split = R"({"type":"WhitespaceSplit"})";
  }
  if (tokenizer.remove_extra_whitespaces) {
    stages.pre_tokenizer = sequence("pretokenizers", {split, metaspace});
  }
  return stages;
}

Stages stages_of(const Tokenizer& tokenizer) {
  switch (tokenizer.kind) {
    case Kind::ByteLevel:
      return byte_level_stages(*find_pre_tokenizer(tokenizer.pre));
    case Kind::SentencePiece:
      return sentencepiece_stages(tokenizer);
    case Kind::Unigram:
      return unigram_stages(tokenizer);
    default:
      return {R"({"type":"BertNormalizer","clean_text":true,"handle_chinese_chars":true,)"
              R"("strip_accents":null,"lowercase":true})",
              R"({"type":"BertPreTokenizer"})",
              R"({"type":"WordPiece","prefix":"##","cleanup":true})"};
  }
}

void write_text(Writer& out, std::string_view text) {
  out.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
}

void put_text(Writer& out, const char* key, std::string_view text) {
  out.Key(key);
  write_text(out, text);
}

void put_flag(Writer& out, const char* key, bool value) {
  out.Key(key);
  out.Bool(value);
}

void put_json(Writer& out, const char* key, std::string_view json) {
  out.Key(key);
  out.RawValue(json.data(), json.size(), rapidjson::kObjectType);
}

void put_added_tokens(Writer& out, const Tokenizer& tokenizer) {
  const Vocabulary& vocabulary = tokenizer.vocabulary;
  out.Key("added_tokens");
  out.StartArray();
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const TokenType type = vocabulary.types()[id];
    if (!is_added(type)) {
      continue;
    }
    const std::string_view text = vocabulary.text(id);
    out.StartObject();
    out.Key("id");
    out.Uint(id);
    put_text(out, "content", text);
    put_flag(out, "single_word", false);
    put_flag(out, "lstrip", false);
    put_flag(out, "rstrip", tokenizer.strips_after_added && !contains(never_stripping, text));
    put_flag(out, "normalized", tokenizer.kind == Kind::WordPiece && !is_special(type));
    put_flag(out, "special", is_special(type));
    out.EndObject();
  }
  out.EndArray();
}

void put_model_settings(Writer& out, const Tokenizer& tokenizer) {
  const std::optional<TokenId> unk = tokenizer.ids.unk;
  if (tokenizer.kind == Kind::Unigram) {
    put_text(out, "type", "Unigram");
    put_json(out, "unk_id", concat(*unk));
    return;
  }
  put_text(out, "type", tokenizer.kind == Kind::WordPiece ? "WordPiece" : "BPE");
  if (unk && tokenizer.kind != Kind::ByteLevel) {
    put_text(out, "unk_token", tokenizer.vocabulary.text(*unk));
  }
  if (tokenizer.kind == Kind::WordPiece) {
    put_text(out, "continuing_subword_prefix", "##");
    put_json(out, "max_input_chars_per_word", "100");
  } else if (tokenizer.kind == Kind::SentencePiece) {
    put_flag(out, "fuse_unk", true);
    put_flag(out, "byte_fallback", true);
  } else {
    put_flag(out, "ignore_merges", find_pre_tokenizer(tokenizer.pre)->ignore_merges);
  }
}

// Added tokens are listed too: only there does `tokenizers` keep the ids that a file gives them.
void put_vocabulary(Writer& out, const Tokenizer& tokenizer) {
  const Vocabulary& vocabulary = tokenizer.vocabulary;
  out.Key("vocab");
  if (tokenizer.kind == Kind::Unigram) {
    out.StartArray();
    for (TokenId id = 0; id < vocabulary.size(); ++id) {
      out.StartArray();
      write_text(out, vocabulary.text(id));
      out.Double(vocabulary.scores()[id]);
      out.EndArray();
    }
    out.EndArray();
    return;
  }
  out.StartObject();
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    write_text(out, vocabulary.text(id));
    out.Uint(id);
  }
  out.EndObject();
}

}  // namespace

sdk::Value write_tokenizer_json(const sdk::Job& job, const Tokenizer& tokenizer) {
  const Stages stages = stages_of(tokenizer);
  rapidjson::StringBuffer buffer;
  Writer out(buffer);
  out.StartObject();
  put_text(out, "version", "1.0");
  put_added_tokens(out, tokenizer);
  put_json(out, "normalizer", stages.normalizer);
  put_json(out, "pre_tokenizer", stages.pre_tokenizer);
  put_json(out, "post_processor", write_post_processor(tokenizer).to_json());
  put_json(out, "decoder", stages.decoder);

  out.Key("model");
  out.StartObject();
  put_model_settings(out, tokenizer);
  put_vocabulary(out, tokenizer);
  if (tokenizer.kind == Kind::ByteLevel || tokenizer.kind == Kind::SentencePiece) {
    out.Key("merges");
    out.StartArray();
    for (std::size_t rank = 0; rank < tokenizer.merges.size(); ++rank) {
      write_text(out, tokenizer.merges[rank]);
    }
    out.EndArray();
  }
  out.EndObject();
  out.EndObject();
  job.check_limit(ZT_LIMIT_METADATA_BYTES, buffer.GetSize(), "the size of tokenizer.json");
  return sdk::Value::bytes(sdk::as_bytes({buffer.GetString(), buffer.GetSize()}));
}

}  // namespace zt::tokenizers
