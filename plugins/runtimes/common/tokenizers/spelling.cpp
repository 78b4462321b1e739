#include "spelling.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

namespace zt::tokenizers {
namespace {

constexpr std::string_view continuation = "##";

// `spell` gives a token's new text.
template <class Spell>
void respell(Vocabulary& vocabulary, const Spell& spell) {
  Vocabulary result(vocabulary.capacity());
  result.reserve(vocabulary.size());
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const std::string_view text = vocabulary.text(id);
    const TokenType type = vocabulary.types()[id];
    result.add(id, text.empty() ? std::string() : spell(text, type), type);
  }
  vocabulary = std::move(result);
}

// llama.cpp marks the pieces that start a word. It finds an added token only as it is written, so
// one that is a plain word serves better as a piece, which it finds in either case.
std::string mark_word_start(std::string_view text, TokenType type) {
  const auto splits = [](char c) { return absl::ascii_ispunct(c) || absl::ascii_isspace(c); };
  if (is_special(type) || (type == TokenType::UserDefined && std::ranges::any_of(text, splits))) {
    return std::string(text);
  }
  const bool continues = text.starts_with(continuation) && text != continuation;
  return continues ? std::string(text.substr(continuation.size())) : sdk::concat(space_mark, text);
}

// Older files leave all of "[unused0]" and its like as they are.
std::string mark_continuation(std::string_view text, TokenType type) {
  if (text.starts_with(space_mark) && text != space_mark && !is_special(type)) {
    return std::string(text.substr(space_mark.size()));
  }
  const bool whole = type != TokenType::Normal || (text.starts_with('[') && text.ends_with(']'));
  return sdk::concat(whole ? "" : continuation, text);
}

// llama.cpp prints an added token as it is written, so it must not have a mark for a space. One
// that is all spaces, as Gemma has them, is left to the merges.
void spell_added_spaces(Vocabulary& vocabulary) {
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const std::string_view text = vocabulary.text(id);
    if (vocabulary.types()[id] != TokenType::UserDefined ||
        text.find(space_mark) == std::string_view::npos) {
      continue;
    }
    const std::string spaced = absl::StrReplaceAll(std::string(text), {{"\u2581", " "}});
    if (spaced.find_first_not_of(' ') == std::string::npos || vocabulary.find(spaced)) {
      vocabulary.types()[id] = TokenType::Normal;
    } else {
      vocabulary.erase(id);
      vocabulary.add(id, spaced, TokenType::UserDefined);
    }
  }
}

// llama.cpp aborts on a byte that it cannot spell.
void mark_byte_tokens(Vocabulary& vocabulary) {
  for (unsigned byte = 0; byte < 256; ++byte) {
    if (const auto id = vocabulary.find(byte_token(byte))) {
      vocabulary.types()[*id] = TokenType::Byte;
    } else if (!vocabulary.find(std::string(1, static_cast<char>(byte)))) {
      sdk::fail(ZT_ERROR_UNSUPPORTED,
                "llama.cpp needs a token for every byte, and the tokenizer "
                "lacks ",
                byte_token(byte));
    }
  }
}

void fill_gaps(Vocabulary& vocabulary) {
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.text(id).empty()) {
      vocabulary.add(id, placeholder(id), TokenType::Unused, vocabulary.scores()[id]);
    }
  }
}

}  // namespace

void spell_for_llama_cpp(Tokenizer& tokenizer) {
  Vocabulary& vocabulary = tokenizer.vocabulary;
  if (tokenizer.kind == Kind::WordPiece) {
    respell(vocabulary, mark_word_start);
  } else if (tokenizer.kind != Kind::ByteLevel) {
    spell_added_spaces(vocabulary);
    if (tokenizer.ids.unk && tokenizer.ids.unk != tokenizer.ids.eos) {
      vocabulary.types()[*tokenizer.ids.unk] = TokenType::Unknown;
    }
  }
  if (tokenizer.kind == Kind::SentencePiece) {
    mark_byte_tokens(vocabulary);
  }
  // llama.cpp reads a token only up to a NUL, and aborts if it then has two alike.
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.text(id).find('\0') != std::string_view::npos) {
      vocabulary.erase(id);
    }
  }
  fill_gaps(vocabulary);
}

void spell_for_transformers(Tokenizer& tokenizer) {
  Vocabulary& vocabulary = tokenizer.vocabulary;
  if (tokenizer.kind == Kind::WordPiece) {
    respell(vocabulary, mark_continuation);
  }
  fill_gaps(vocabulary);
  const auto has_role = [&](TokenId id) {
    return std::ranges::any_of(
        special_roles, [&](const SpecialRole& role) { return tokenizer.ids.*role.id == id; });
  };
  TokenId size = vocabulary.size();
  while (size > 1 && vocabulary.text(size - 1) == placeholder(size - 1) && !has_role(size - 1)) {
    --size;
  }
  vocabulary.resize(size);
}

}  // namespace zt::tokenizers
