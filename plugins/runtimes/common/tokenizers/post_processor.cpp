#include "post_processor.hpp"

namespace zt::tokenizers {
namespace {

using sdk::Value;
using Ids = std::vector<TokenId>;

// The special tokens before the first text, after it, and after the second.
using Template = std::array<Ids, 3>;

TokenId checked_id(const Value& id, const Vocabulary& vocabulary) {
  const std::uint64_t number = id.as_unsigned("an id in the post-processor");
  if (number >= vocabulary.size()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the post-processor adds the id ", number, ", which is no token");
  }
  return static_cast<TokenId>(number);
}

// A run is cut short past two tokens, which is already more than llama.cpp adds.
Template read_template(const Value& step, std::string_view name, const Vocabulary& vocabulary) {
  const Value pieces = step[name];
  Template runs;
  for (std::size_t i = 0, run = 0; i < pieces.size() && run < runs.size(); ++i) {
    const Value special = pieces.item(i)["SpecialToken"];
    if (special.is_null()) {
      ++run;
      continue;
    }
    const Value ids =
        step["special_tokens"][special["id"].as_text("a special token's name")]["ids"];
    if (ids.size() == 0) {
      sdk::fail(ZT_ERROR_MALFORMED, "the post-processor has no id for ", special["id"].to_json());
    }
    for (std::size_t k = 0; k < ids.size() && runs[run].size() < 3; ++k) {
      runs[run].push_back(checked_id(ids.item(k), vocabulary));
    }
  }
  return runs;
}

struct Templates {
  Template single;
  Template pair;
};

// Nothing for a step that adds no token.
std::optional<Templates> read_templates(const Value& step, const Vocabulary& vocabulary) {
  const std::string type = sdk::text_or(step["type"], "");
  if (type == "TemplateProcessing") {
    return Templates{read_template(step, "single", vocabulary),
                     read_template(step, "pair", vocabulary)};
  }
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    const Ids cls{checked_id(step["cls"].item(1), vocabulary)};
    const Ids sep{checked_id(step["sep"].item(1), vocabulary)};
    return Templates{{cls, sep, {}}, {cls, Ids(type == "BertProcessing" ? 1 : 2, sep[0]), sep}};
  }
  if (type != "ByteLevel") {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the post-processor ", in_quotes(type), " is not known");
  }
  return std::nullopt;
}

Value piece(const char* kind, std::string_view id, int type_id) {
  const Value content = Value::map({{"id", Value::text(id)}, {"type_id", Value::integer(type_id)}});
  return Value::map({{kind, content}});
}

}  // namespace

void read_post_processors(const Folder& folder, const std::vector<Value>& steps,
                          Tokenizer& tokenizer) {
  Ids before;
  Ids after;
  Ids between;
  for (const Value& step : steps) {
    if (const auto templates = read_templates(step, tokenizer.vocabulary)) {
      before.insert(before.begin(), templates->single[0].begin(), templates->single[0].end());
      after.insert(after.end(), templates->single[1].begin(), templates->single[1].end());
      between = templates->pair[1];
    }
  }
  if (before.size() > 1 || after.size() > 1) {
    folder.mismatch(
        "the tokenizer adds several tokens at one end of a text, and llama.cpp can add "
        "only one",
        tokenizer.pre);
  }
  tokenizer.add_bos = before.size() == 1;
  tokenizer.add_eos = after.size() == 1;
  SpecialIds& ids = tokenizer.ids;
  ids.bos = tokenizer.add_bos ? std::optional(before[0]) : std::nullopt;
  ids.eos = tokenizer.add_eos ? std::optional(after[0]) : std::nullopt;

  if (tokenizer.kind == Kind::WordPiece) {
    if (!tokenizer.add_bos || !tokenizer.add_eos) {
      folder.mismatch("llama.cpp's WordPiece always puts a text between [CLS] and [SEP]");
    }
    ids.sep = ids.eos;
    tokenizer.add_bos = tokenizer.add_eos = true;
  } else if (between.size() == after.size() + 1 && between.back() != ids.bos) {
    tokenizer.add_sep = true;
    ids.sep = between.back();
  }
}

Value write_post_processor(const Tokenizer& tokenizer) {
  Value::Entries specials;
  std::vector<Value> pieces;
  const auto add = [&](bool wanted, std::optional<TokenId> id, int type_id) {
    if (!wanted || !id) {
      return;
    }
    const std::string text(tokenizer.vocabulary.text(*id));
    pieces.push_back(piece("SpecialToken", text, type_id));
    if (std::ranges::find(specials, text, &Value::Entries::value_type::first) == specials.end()) {
      specials.emplace_back(text, Value::map({{"id", Value::text(text)},
                                              {"ids", Value::array({Value::integer(*id)})},
                                              {"tokens", Value::array({Value::text(text)})}}));
    }
  };

  const SpecialIds& ids = tokenizer.ids;
  add(tokenizer.add_bos, ids.bos, 0);
  pieces.push_back(piece("Sequence", "A", 0));
  add(tokenizer.add_eos, ids.eos, 0);
  const Value single = Value::array(pieces);

  // Only BERT has embeddings for a second type.
  const int second = tokenizer.kind == Kind::WordPiece ? 1 : 0;
  add(tokenizer.add_sep, ids.sep, 0);
  add(tokenizer.add_bos && !tokenizer.add_eos && !tokenizer.add_sep, ids.bos, second);
  pieces.push_back(piece("Sequence", "B", second));
  add(tokenizer.add_eos, ids.eos, second);
  return Value::map({{"type", Value::text("TemplateProcessing")},
                     {"single", single},
                     {"pair", Value::array(pieces)},
                     {"special_tokens", Value::map(specials)}});
}

}  // namespace zt::tokenizers
