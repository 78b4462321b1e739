#include "gguf_keys.hpp"

#include <absl/strings/ascii.h>

#include <cstring>

#include "merges.hpp"
#include "pre_tokenizers.hpp"
#include "spelling.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::tokenizers {
namespace {

using sdk::Value;

// llama.cpp's name for each kind, and its defaults.
struct Model {
  Kind kind;
  std::string_view name;
  SpecialIds ids{};
  bool add_bos = false;
  bool add_eos = false;
  bool add_space_prefix = false;
};

constexpr std::array<Model, 4> models{{
    {Kind::ByteLevel, "gpt2"},
    {Kind::SentencePiece, "llama", {.bos = 1, .eos = 2, .unk = 0}, true, false, true},
    {Kind::Unigram, "t5", {.eos = 1, .unk = 2, .pad = 0}, false, true},
    {Kind::WordPiece, "bert", {.bos = 101, .unk = 100, .sep = 102, .pad = 0, .mask = 103}},
}};

struct Flag {
  std::string_view key;
  bool Tokenizer::* value;
};

constexpr std::array<Flag, 5> flags{{
    {"add_bos_token", &Tokenizer::add_bos},
    {"add_eos_token", &Tokenizer::add_eos},
    {"add_sep_token", &Tokenizer::add_sep},
    {"add_space_prefix", &Tokenizer::add_space_prefix},
    {"remove_extra_whitespaces", &Tokenizer::remove_extra_whitespaces},
}};

std::string full_key(std::string_view key) { return sdk::concat("tokenizer.ggml.", key); }

// It has the size of its trie, the trie's 32-bit units, and the texts that replace.
void check_charsmap(std::string_view charsmap) {
  std::uint32_t trie_bytes = 0;
  if (charsmap.size() > sizeof trie_bytes) {
    std::memcpy(&trie_bytes, charsmap.data(), sizeof trie_bytes);
  }
  if (!charsmap.empty() && (trie_bytes == 0 || trie_bytes % 4 != 0 ||
                            trie_bytes >= charsmap.size() - sizeof trie_bytes)) {
    sdk::fail(ZT_ERROR_MALFORMED, "the tokenizer's precompiled_charsmap is damaged");
  }
}

// The items of a packed array, or none if the key is absent.
template <class Item>
std::vector<Item> read_array(const Value& attributes, std::string_view key,
                             std::initializer_list<zt_kind> kinds, std::size_t at_least) {
  const Value value = attributes[full_key(key)];
  if (value.is_null()) {
    return {};
  }
  const zt_value_view view = value.view();
  if (view.kind != ZT_KIND_ARRAY || (view.count > 0 && !contains(kinds, view.item_kind))) {
    sdk::fail(ZT_ERROR_MALFORMED, full_key(key), " is not of the type that llama.cpp reads");
  }
  if (view.count < at_least) {
    sdk::fail(ZT_ERROR_MALFORMED, full_key(key), " has ", view.count, " items for ", at_least,
              " tokens");
  }
  std::vector<Item> items(view.count);
  if (!items.empty()) {
    std::memcpy(items.data(), view.items, items.size() * sizeof(Item));
  }
  return items;
}

Vocabulary read_vocabulary(const Value& attributes) {
  const Texts texts(attributes[full_key("tokens")], full_key("tokens"));
  const auto scores = read_array<float>(attributes, "scores", {ZT_KIND_F32}, texts.size());
  const auto types =
      read_array<TokenType>(attributes, "token_type", {ZT_KIND_I32, ZT_KIND_U32}, texts.size());
  if (texts.size() == 0) {
    sdk::fail(ZT_ERROR_MALFORMED, full_key("tokens"), " is empty");
  }
  Vocabulary vocabulary(texts.size());
  vocabulary.reserve(texts.size());
  for (std::size_t id = 0; id < texts.size(); ++id) {
    vocabulary.add(id, texts[id], types.empty() ? TokenType::Normal : types[id],
                   scores.empty() ? 0 : scores[id]);
  }
  return vocabulary;
}

const Model& read_model(const Value& attributes) {
  const Value name = attributes[full_key("model")];
  const auto* const model = std::ranges::find(models, sdk::text_or(name, ""), &Model::name);
  if (name.is_null()) {
    sdk::fail({"for", "none"}, ZT_ERROR_NOT_FOUND, "the model has no tokenizer: it lacks ",
              full_key("model"));
  }
  if (model == models.end()) {
    sdk::fail({"for", "none"}, ZT_ERROR_UNSUPPORTED, "a tokenizer of the kind ",
              in_quotes(sdk::text_or(name, "")), " cannot be written for Transformers");
  }
  return *model;
}

void read_byte_level(const sdk::Job& job, const Value& attributes, Tokenizer& tokenizer) {
  tokenizer.pre = sdk::text_or(attributes[full_key("pre")], tokenizer.pre);
  const PreTokenizer* pre = find_pre_tokenizer(tokenizer.pre);
  if (pre == nullptr) {
    sdk::fail({"for", "none"}, ZT_ERROR_UNSUPPORTED, "the pre-tokenizer ", in_quotes(tokenizer.pre),
              " is not known; first set ", full_key("pre"), " to one that splits text alike");
  }
  if (pre->name() == "default") {
    job.warn(
        "the file names no pre-tokenizer, so text is split as llama.cpp does by default, which "
        "may not be how the model was trained");
  }
  tokenizer.add_bos = pre->add_bos;
  tokenizer.merges = Texts(attributes[full_key("merges")], full_key("merges"));
  check_merges(job, tokenizer);
}

// Like llama.cpp, it passes over an id that is out of range. A default counts only where the token
// is special, unless the tokenizer cannot do without it.
void read_ids(const Value& attributes, const Model& model, Tokenizer& tokenizer) {
  const Vocabulary& vocabulary = tokenizer.vocabulary;
  for (const SpecialRole& role : special_roles) {
    const std::uint64_t id = sdk::number_or(attributes[full_key(role.key)], UINT64_MAX);
    const std::optional<TokenId> usual = model.ids.*role.id;
    const bool is_optional = role.id == &SpecialIds::pad || role.id == &SpecialIds::mask;
    if (id < vocabulary.size()) {
      tokenizer.ids.*role.id = static_cast<TokenId>(id);
    } else if (usual && *usual < vocabulary.size() &&
               (is_special(vocabulary.types()[*usual]) || !is_optional)) {
      tokenizer.ids.*role.id = usual;
    }
  }
  const bool needs_unk = model.kind == Kind::WordPiece || model.kind == Kind::Unigram;
  if (needs_unk && !tokenizer.ids.unk) {
    sdk::fail(ZT_ERROR_MALFORMED, "the tokenizer lacks ", full_key("unknown_token_id"));
  }
}

}  // namespace

Value::Entries write_keys(Tokenizer tokenizer) {
  check_charsmap(tokenizer.charsmap);
  spell_for_llama_cpp(tokenizer);
  const Vocabulary& vocabulary = tokenizer.vocabulary;
  Texts texts;
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    texts.push(vocabulary.text(id));
  }

  Value::Entries keys;
  const auto put = [&](std::string_view key, const Value& value) {
    keys.emplace_back(full_key(key), value);
  };
  put("model", Value::text(std::ranges::find(models, tokenizer.kind, &Model::kind)->name));
  put("pre", Value::text(tokenizer.pre));
  put("tokens", texts.value());
  put("token_type", Value::packed(ZT_KIND_I32, texts.size(), vocabulary.types().data()));
  if (tokenizer.kind == Kind::ByteLevel) {
    put("merges", tokenizer.merges.value());
  } else if (tokenizer.kind != Kind::WordPiece) {
    put("scores", Value::packed(ZT_KIND_F32, texts.size(), vocabulary.scores().data()));
  }
  if (const std::string& map = tokenizer.charsmap; !map.empty()) {
    put("precompiled_charsmap", Value::packed(ZT_KIND_U8, map.size(), map.data()));
  }
  for (const SpecialRole& role : special_roles) {
    if (const auto id = tokenizer.ids.*role.id) {
      put(role.key, Value::integer(*id, ZT_KIND_U32));
    }
  }
  for (const Flag& flag : flags) {
    put(flag.key, Value::boolean(tokenizer.*flag.value));
  }
  return keys;
}

Tokenizer read_keys(const sdk::Job& job, const Value& attributes) {
  const Model& model = read_model(attributes);
  Tokenizer tokenizer{.vocabulary = read_vocabulary(attributes),
                      .kind = model.kind,
                      .add_bos = model.add_bos,
                      .add_eos = model.add_eos,
                      .add_space_prefix = model.add_space_prefix};
  read_ids(attributes, model, tokenizer);
  spell_for_transformers(tokenizer);
  if (model.kind == Kind::ByteLevel) {
    read_byte_level(job, attributes, tokenizer);
  } else if (model.kind == Kind::SentencePiece) {
    tokenizer.merges = merges_from_scores(job, tokenizer.vocabulary);
  } else if (model.kind == Kind::Unigram) {
    const auto map =
        read_array<char>(attributes, "precompiled_charsmap", {ZT_KIND_U8, ZT_KIND_I8}, 0);
    tokenizer.charsmap.assign(map.begin(), map.end());
    check_charsmap(tokenizer.charsmap);
  }
  for (const Flag& flag : flags) {
    if (const Value value = attributes[full_key(flag.key)]; !value.is_null()) {
      tokenizer.*flag.value = value.as_bool(full_key(flag.key));
    }
  }
  if (model.kind == Kind::WordPiece) {  // llama.cpp's heeds none of the three
    tokenizer.add_bos = tokenizer.add_eos = true;
    tokenizer.add_sep = false;
    tokenizer.ids.eos = tokenizer.ids.sep;
  }
  const std::string name = absl::AsciiStrToLower(sdk::text_or(attributes["general.name"], ""));
  tokenizer.strips_after_added =
      name.find("phi3") != std::string::npos || name.find("phi-3") != std::string::npos;
  return tokenizer;
}

}  // namespace zt::tokenizers
