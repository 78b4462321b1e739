#include "special_tokens.hpp"

#include <algorithm>

namespace zt::tokenizers {
namespace {

using sdk::Value;

// llama.cpp ends generation at these, whatever the keys say.
constexpr std::array<std::string_view, 16> known_ends{
    "<|eot_id|>", "<|eom_id|>", "<|im_end|>",    "<|end|>",           "<|return|>",      "<|call|>",
    "<|flush|>",  "<|calls|>",  "<end_of_turn>", "<|endoftext|>",     "<|end_of_text|>", "</s>",
    "<EOT>",      "[EOT]",      "[EOS]",         "<end_of_utterance>"};

// Transformers' classes have these as defaults, so a folder need not name them.
constexpr std::array<std::pair<SpecialIds::Member, std::string_view>, 13> usual_texts{{
    {&SpecialIds::bos, "[CLS]"},
    {&SpecialIds::bos, "<bos>"},
    {&SpecialIds::bos, "<s>"},
    {&SpecialIds::eos, "<eos>"},
    {&SpecialIds::eos, "</s>"},
    {&SpecialIds::eos, "<|endoftext|>"},
    {&SpecialIds::unk, "[UNK]"},
    {&SpecialIds::unk, "<unk>"},
    {&SpecialIds::sep, "[SEP]"},
    {&SpecialIds::pad, "[PAD]"},
    {&SpecialIds::pad, "<pad>"},
    {&SpecialIds::mask, "[MASK]"},
    {&SpecialIds::mask, "<mask>"},
}};

// A setting names a token by its text, or by an object with that as its content.
std::string content_of(const Value& token) {
  return sdk::text_or(token.is_map() ? token["content"] : token, "");
}

// An id or a list of them, without those that name no token, such as -1.
std::vector<TokenId> ids_in(const Value& value, const Vocabulary& vocabulary) {
  std::vector<TokenId> ids;
  for (std::size_t i = 0; i < (value.is_array() ? value.size() : 1); ++i) {
    const std::uint64_t id = sdk::number_or(value.is_array() ? value.item(i) : value, UINT64_MAX);
    if (id < vocabulary.size()) {
      ids.push_back(static_cast<TokenId>(id));
    }
  }
  return ids;
}

// The token that a setting names, which Transformers makes special.
std::optional<TokenId> make_special(const Value& setting, Vocabulary& vocabulary) {
  const auto id = vocabulary.find(content_of(setting));
  if (id && !is_special(vocabulary.types()[*id])) {
    vocabulary.types()[*id] = TokenType::Control;
  }
  return id;
}

void assign_named_ids(const Folder& folder, Tokenizer& tokenizer) {
  for (const SpecialRole& role : special_roles) {
    const bool is_cls = tokenizer.kind == Kind::WordPiece && role.id == &SpecialIds::bos;
    const Value setting = folder.setting(is_cls ? "cls_token" : role.setting);
    const auto named = make_special(setting, tokenizer.vocabulary);
    std::optional<TokenId>& id = tokenizer.ids.*role.id;
    id = id ? id : named;
  }
  for (const char* name : {"additional_special_tokens", "extra_special_tokens"}) {
    const Value list = folder.setting(name);
    for (std::size_t i = 0; i < list.size(); ++i) {
      make_special(list.item(i), tokenizer.vocabulary);
    }
  }
}

// A byte-level vocabulary may hold "<s>" as a plain word. The other kinds reserve such texts.
void assign_usual_ids(Tokenizer& tokenizer) {
  for (const auto& [member, text] : usual_texts) {
    const auto id = tokenizer.vocabulary.find(text);
    const bool reserved = tokenizer.kind == Kind::WordPiece && text.starts_with('[');
    if (id && !(tokenizer.ids.*member) &&
        (reserved || is_special(tokenizer.vocabulary.types()[*id]))) {
      tokenizer.ids.*member = id;
    }
  }
}

// There are two places besides `eos`, so those that llama.cpp knows by their text come last.
void assign_ends(const Folder& folder, std::vector<TokenId> ends, Tokenizer& tokenizer) {
  const auto text = [&](TokenId id) { return tokenizer.vocabulary.text(id); };
  const auto is_unknown = [&](TokenId id) { return !contains(known_ends, text(id)); };
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  std::erase(ends, *tokenizer.ids.eos);
  std::ranges::stable_partition(ends, is_unknown);
  if (ends.size() > 2 && is_unknown(ends[2])) {
    folder.mismatch(sdk::concat("llama.cpp has no place for a fourth eos_token_id, and would not "
                                "stop at ",
                                in_quotes(text(ends[2]))),
                    tokenizer.pre);
  }
  if (!ends.empty()) {
    tokenizer.ids.eot = ends[0];
    tokenizer.ids.eom = ends.size() > 1 ? std::optional(ends[1]) : std::nullopt;
    if (text(ends[0]) == "<|eom_id|>") {
      std::swap(tokenizer.ids.eot, tokenizer.ids.eom);
    }
  }
}

}  // namespace

void assign_special_ids(const Folder& folder, Tokenizer& tokenizer) {
  SpecialIds& ids = tokenizer.ids;
  Vocabulary& vocabulary = tokenizer.vocabulary;
  const Value generation = folder.read_json("generation_config.json");
  const auto configured = [&](std::string_view name) {
    const Value value = generation[name];
    return ids_in(value.is_null() ? folder.options().config[name] : value, vocabulary);
  };
  const auto fall_back = [&](std::optional<TokenId>& id, std::string_view name) {
    if (const std::vector<TokenId> found = configured(name); !id && !found.empty()) {
      id = found.front();
    }
  };

  assign_named_ids(folder, tokenizer);
  if (tokenizer.kind == Kind::WordPiece) {
    assign_usual_ids(tokenizer);
    ids.eos = ids.sep;
    for (const auto id : {ids.bos, ids.sep, ids.unk, ids.pad, ids.mask}) {
      if (id) {
        vocabulary.types()[*id] = TokenType::Control;
      }
    }
  } else {
    fall_back(ids.bos, "bos_token_id");
    fall_back(ids.eos, "eos_token_id");
    fall_back(ids.pad, "pad_token_id");
    assign_usual_ids(tokenizer);
  }

  // For a token that it needs and lacks, llama.cpp takes a fixed id, whatever token has that.
  const bool needs_unk = tokenizer.kind == Kind::WordPiece || tokenizer.kind == Kind::Unigram;
  if (!ids.eos || (tokenizer.add_bos && !ids.bos) || (needs_unk && !ids.unk)) {
    const bool is_bert = tokenizer.kind == Kind::WordPiece;
    const char* start = is_bert ? "cls_token" : "bos_token";
    const char* end = is_bert ? "sep_token" : "eos_token";
    sdk::fail(ZT_ERROR_MALFORMED, "llama.cpp needs the tokenizer's ",
              !ids.eos                ? end
              : needs_unk && !ids.unk ? "unk_token"
                                      : start,
              "; name one of its tokens so in tokenizer_config.json");
  }
  if (tokenizer.kind != Kind::WordPiece) {
    std::vector<TokenId> ends = configured("eos_token_id");
    ends.push_back(vocabulary.find(content_of(folder.setting("eos_token"))).value_or(*ids.eos));
    assign_ends(folder, std::move(ends), tokenizer);
  }
}

std::vector<TokenId> end_tokens(const Tokenizer& tokenizer, std::string_view chat_template) {
  std::vector<TokenId> ends;
  const auto add = [&](std::optional<TokenId> id) {
    if (id && !contains(ends, *id)) {
      ends.push_back(*id);
    }
  };
  add(tokenizer.ids.eos);
  add(tokenizer.ids.eot);
  add(tokenizer.ids.eom);
  // Where a turn has several messages, as in gpt-oss, "<|end|>" ends only one of them.
  const bool has_messages =
      tokenizer.vocabulary.find("<|call|>") || tokenizer.vocabulary.find("<|calls|>");
  for (const std::string_view text : known_ends) {
    if (chat_template.find(text) != std::string_view::npos &&
        !(has_messages && text == "<|end|>")) {
      add(tokenizer.vocabulary.find(text));
    }
  }
  return ends;
}

}  // namespace zt::tokenizers
