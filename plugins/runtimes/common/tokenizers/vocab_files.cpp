// The plain lists that older folders have: vocab.json with merges.txt, and vocab.txt.
#include "added_tokens.hpp"
#include "merges.hpp"
#include "readers.hpp"
#include "vocab_json.hpp"

namespace zt::tokenizers {
namespace {

// These files do not hold the pre-tokenizer. The class does, or else the model type's class.
struct ByteLevelClass {
  std::string_view name;
  std::string_view pre;
  bool wraps = false;  // it puts a text between <s> and </s>
};

constexpr std::array<ByteLevelClass, 10> byte_level_classes{{
    {"GPT2", "gpt-2"},
    {"gpt2", "gpt-2"},
    {"CodeGen", "gpt-2"},
    {"phi", "gpt-2"},
    {"Roberta", "gpt-2", true},
    {"GPTNeoX", "olmo"},
    {"gpt_neox", "olmo"},
    {"Qwen2", "qwen2"},
    {"qwen2", "qwen2"},
    {"Qwen3_5", "qwen35"},
}};

template <class Visit>
void for_each_line(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line.remove_suffix(line.ends_with('\r') ? 1 : 0);
    visit(line);
  }
}

void choose_pre_tokenizer(const Folder& folder, Tokenizer& tokenizer) {
  const std::string name = folder.tokenizer_class();
  const auto* const known = std::ranges::find(byte_level_classes, name, &ByteLevelClass::name);
  bool wraps = false;
  if (known != byte_level_classes.end()) {
    tokenizer.pre = known->pre;
    wraps = known->wraps;
  } else if (folder.options().pre.empty()) {
    folder.mismatch(sdk::concat("there is no tokenizer.json, and the pre-tokenizer of the class ",
                                in_quotes(name), " is not known"),
                    "NAME");
  }
  if (sdk::is_set(folder.setting("add_prefix_space"))) {
    folder.mismatch("llama.cpp's byte-level BPE has add_prefix_space fixed at false",
                    tokenizer.pre);
  }
  tokenizer.add_bos = flag_or(folder.setting("add_bos_token"), wraps);
  tokenizer.add_eos = flag_or(folder.setting("add_eos_token"), wraps);
}

}  // namespace

void check_bert_normalizer(const Folder& folder, const sdk::Value& settings) {
  for (const char* name : {"lowercase", "do_lower_case", "strip_accents", "clean_text",
                           "handle_chinese_chars", "tokenize_chinese_chars"}) {
    if (!flag_or(settings[name], true)) {
      folder.mismatch(sdk::concat("llama.cpp's WordPiece has ", name, " fixed at true"));
    }
  }
}

std::optional<Tokenizer> read_vocab_and_merges(const Folder& folder) {
  const auto vocab = folder.read("vocab.json");
  const auto merges = folder.read("merges.txt");
  if (!vocab || !merges) {
    return std::nullopt;
  }
  Tokenizer tokenizer = folder.new_tokenizer(Kind::ByteLevel);
  Vocabulary& vocabulary = tokenizer.vocabulary;
  in_file("vocab.json", [&] { parse_vocab_json(folder.job(), *vocab, tokenizer); });
  in_file("merges.txt", [&] {
    for_each_line(*merges, [&](std::string_view line) {
      if (!line.empty() && !line.starts_with("#version")) {
        add_merge(folder.job(), tokenizer.merges, line);
      }
    });
    check_merges(folder.job(), tokenizer);
  });
  choose_pre_tokenizer(folder, tokenizer);
  add_tokens(folder, {}, Conflict::Rename, tokenizer);
  // All these classes but RoBERTa's have it as a special token by default.
  if (const auto id = vocabulary.find("<|endoftext|>")) {
    vocabulary.types()[*id] = TokenType::Control;
  }
  return tokenizer;
}

std::optional<Tokenizer> read_vocab_txt(const Folder& folder) {
  const auto lines = folder.read("vocab.txt");
  if (!lines) {
    return std::nullopt;
  }
  Tokenizer tokenizer = folder.new_tokenizer(Kind::WordPiece);
  in_file("vocab.txt", [&] {
    for_each_line(*lines, [&](std::string_view line) { tokenizer.vocabulary.append(line); });
  });
  sdk::Value::Entries settings;
  for (const char* name : {"do_lower_case", "strip_accents", "tokenize_chinese_chars"}) {
    settings.emplace_back(name, folder.setting(name));
  }
  check_bert_normalizer(folder, sdk::Value::map(settings));
  add_tokens(folder, {}, Conflict::Rename, tokenizer);
  tokenizer.add_bos = tokenizer.add_eos = true;
  return tokenizer;
}

}  // namespace zt::tokenizers
