// SentencePiece's model file. It is read field by field: a process can hold only one copy of a
// Protobuf schema, and a program that links this library may link SentencePiece too.
#include <google/protobuf/io/coded_stream.h>

#include <climits>

#include "added_tokens.hpp"
#include "readers.hpp"

namespace zt::tokenizers {
namespace {

// The numbers of the fields in sentencepiece_model.proto.
enum ModelField { Pieces = 1, Trainer = 2, Normalizer = 3 };
enum PieceField { PieceText = 1, PieceScore = 2, PieceType = 3 };
enum TrainerField { ModelType = 3, SpaceAsSuffix = 24, ByteFallback = 35 };
enum NormalizerField { Charsmap = 2, DummyPrefix = 3, RemoveExtra = 4, EscapeSpaces = 5 };
enum ModelTypeNumber { UnigramModel = 1, BpeModel = 2 };
enum WireType { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

constexpr std::uint64_t t5_sentinels = 100;

struct Field {
  std::uint32_t number = 0;
  std::uint64_t value = 0;
  std::string_view bytes{};
};

void require(bool holds) {
  if (!holds) {
    sdk::fail(ZT_ERROR_MALFORMED, "it is damaged, or is no SentencePiece model");
  }
}

template <class Visit>
void for_each_field(std::string_view message, const Visit& visit) {
  require(message.size() < INT_MAX);
  const int size = static_cast<int>(message.size());
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const std::uint8_t*>(message.data()), size);
  while (input.CurrentPosition() < size) {
    const std::uint32_t tag = input.ReadTag();
    const std::uint32_t type = tag & 7;
    Field field{tag >> 3};
    std::uint32_t word = 0;
    require(field.number != 0);
    if (type == Delimited) {
      require(input.ReadVarint32(&word) && std::cmp_less_equal(word, size));
      field.bytes = message.substr(input.CurrentPosition(), word);
      require(input.Skip(static_cast<int>(word)));
    } else if (type == Fixed32) {
      require(input.ReadLittleEndian32(&word));
      field.value = word;
    } else {
      require(type == Varint ? input.ReadVarint64(&field.value)
                             : type == Fixed64 && input.ReadLittleEndian64(&field.value));
    }
    visit(field);
  }
}

// The last value of a field, or its default.
Field field_of(std::string_view message, std::uint32_t number, std::uint64_t fallback = 0) {
  Field found{number, fallback};
  for_each_field(message,
                 [&](const Field& field) { found = field.number == number ? field : found; });
  return found;
}

void add_piece(std::string_view message, Vocabulary& vocabulary) {
  std::string_view text;
  float score = 0;
  TokenType type = TokenType::Normal;
  for_each_field(message, [&](const Field& field) {
    if (field.number == PieceText) {
      text = field.bytes;
    } else if (field.number == PieceScore) {
      score = std::bit_cast<float>(static_cast<std::uint32_t>(field.value));
    } else if (field.number == PieceType) {
      require(field.value >= 1 && field.value <= static_cast<std::uint64_t>(TokenType::Byte));
      type = static_cast<TokenType>(field.value);
    }
  });
  vocabulary.add(vocabulary.size(), text, type, score);
}

void read_specs(const Folder& folder, std::string_view model, Tokenizer& tokenizer) {
  const std::string_view trainer = field_of(model, Trainer).bytes;
  const std::string_view normalizer = field_of(model, Normalizer).bytes;
  const std::uint64_t type = field_of(trainer, ModelType, UnigramModel).value;
  if (type != UnigramModel && type != BpeModel) {
    sdk::fail(ZT_ERROR_UNSUPPORTED,
              "llama.cpp has only the Unigram and BPE types of SentencePiece");
  }
  const bool is_bpe = type == BpeModel;
  tokenizer.kind = is_bpe ? Kind::SentencePiece : Kind::Unigram;
  tokenizer.charsmap = field_of(normalizer, Charsmap).bytes;
  tokenizer.remove_extra_whitespaces = field_of(normalizer, RemoveExtra, 1).value != 0;
  tokenizer.add_space_prefix =
      flag_or(folder.setting("add_prefix_space"), field_of(normalizer, DummyPrefix, 1).value != 0);

  const std::array<std::pair<std::string_view, bool>, 5> differences{{
      {"treat_whitespace_as_suffix", field_of(trainer, SpaceAsSuffix).value != 0},
      {"escape_whitespaces", field_of(normalizer, EscapeSpaces, 1).value == 0},
      {"byte_fallback", (field_of(trainer, ByteFallback).value != 0) != is_bpe},
      {"remove_extra_whitespaces", is_bpe && tokenizer.remove_extra_whitespaces},
      {"normalization rule", is_bpe && !tokenizer.charsmap.empty()},
  }};
  for (const auto& [name, differs] : differences) {
    if (differs) {
      folder.mismatch(sdk::concat("llama.cpp has the tokenizer's ", name, " fixed otherwise"));
    }
  }
}

// XLM-RoBERTa has four tokens in place of the file's first three, and a mask at the end.
void read_pieces(std::string_view model, bool is_roberta, Vocabulary& vocabulary) {
  const std::size_t skipped = is_roberta ? 3 : 0;
  std::size_t seen = 0;
  if (is_roberta) {
    for (const char* text : {"<s>", "<pad>", "</s>"}) {
      vocabulary.add(vocabulary.size(), text, TokenType::Control);
    }
    vocabulary.add(vocabulary.size(), "<unk>", TokenType::Unknown);
  }
  for_each_field(model, [&](const Field& field) {
    if (field.number == Pieces && seen++ >= skipped) {
      add_piece(field.bytes, vocabulary);
    }
  });
  require(seen > skipped);
  if (is_roberta && !vocabulary.find("<mask>") && vocabulary.size() < vocabulary.capacity()) {
    vocabulary.add(vocabulary.size(), "<mask>", TokenType::Control);
  }
}

// T5's follow the file's pieces, the last first.
void add_sentinels(std::uint64_t count, Vocabulary& vocabulary) {
  if (!vocabulary.find("<extra_id_0>") && !vocabulary.find("\u2581<extra_id_0>")) {
    while (count-- > 0) {
      vocabulary.add(vocabulary.size(), sdk::concat("<extra_id_", count, ">"), TokenType::Control);
    }
  }
}

Tokenizer read_model(const Folder& folder, std::string_view model) {
  const std::string name = folder.tokenizer_class();
  const bool is_roberta = name == "XLMRoberta" || name == "xlm-roberta";
  Tokenizer tokenizer = folder.new_tokenizer(Kind::Unigram);
  Vocabulary& vocabulary = tokenizer.vocabulary;
  read_pieces(model, is_roberta, vocabulary);
  read_specs(folder, model, tokenizer);
  if (name == "T5" || name == "t5") {
    add_sentinels(sdk::number_or(folder.setting("extra_ids"), t5_sentinels), vocabulary);
  }
  add_tokens(folder, {}, Conflict::Rename, tokenizer);

  const std::span<const TokenType> types = vocabulary.types();
  if (const auto unk = std::ranges::find(types, TokenType::Unknown); unk != types.end()) {
    tokenizer.ids.unk = static_cast<TokenId>(unk - types.begin());
  }
  const bool is_bpe = tokenizer.kind == Kind::SentencePiece;
  tokenizer.add_bos = flag_or(folder.setting("add_bos_token"), is_bpe || is_roberta);
  tokenizer.add_eos = flag_or(folder.setting("add_eos_token"), !is_bpe);
  tokenizer.add_sep = is_roberta;
  tokenizer.ids.sep = is_roberta ? vocabulary.find("</s>") : std::nullopt;
  return tokenizer;
}

}  // namespace

std::optional<Tokenizer> read_sentencepiece_model(const Folder& folder) {
  for (const std::string_view name : sentencepiece_files) {
    if (const auto model = folder.read(name)) {
      return in_file(name, [&] { return read_model(folder, *model); });
    }
  }
  return std::nullopt;
}

}  // namespace zt::tokenizers
