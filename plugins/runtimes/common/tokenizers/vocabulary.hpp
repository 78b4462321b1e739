// Tokens and merges, packed, since there may be a million of them.
#pragma once

#include "zt/sdk/value.hpp"

namespace zt::tokenizers {

using TokenId = std::uint32_t;

// How SentencePiece writes a space, and llama.cpp the start of a word of WordPiece.
inline constexpr std::string_view space_mark = "\u2581";

// The numbers are both GGUF's and SentencePiece's.
enum class TokenType : std::int32_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

inline bool is_special(TokenType type) {
  return type == TokenType::Control || type == TokenType::Unknown;
}
// Whether a token is found in a text before that is split.
inline bool is_added(TokenType type) { return is_special(type) || type == TokenType::UserDefined; }

bool is_utf8(std::string_view text);
// A token as a message shows it: in quotes, and cut short.
std::string in_quotes(std::string_view text);
// The text that stands for an id without a token.
std::string placeholder(TokenId id);
// The token that stands for a byte in SentencePiece: "<0x0A>".
std::string byte_token(unsigned byte);

class Texts {
 public:
  Texts() = default;
  // Copies an array of text. `what` names it in the error for any other value.
  Texts(const sdk::Value& array, std::string_view what);

  std::size_t size() const { return ends_.size(); }
  std::size_t bytes() const { return bytes_.size(); }
  std::string_view operator[](std::size_t index) const {
    const std::uint64_t begin = index == 0 ? 0 : ends_[index - 1];
    return {bytes_.data() + begin, ends_[index] - begin};
  }
  // Adds one text, joined from the pieces.
  template <class... Pieces>
  void push(const Pieces&... pieces) {
    ((bytes_ += pieces), ...);
    ends_.push_back(bytes_.size());
  }
  sdk::Value value() const {
    return sdk::Value::packed(ZT_KIND_TEXT, size(), bytes_.data(), ends_.data());
  }

 private:
  std::string bytes_;
  std::vector<std::uint64_t> ends_;
};

// Distinct UTF-8 texts by id, and ids by text. An id without a token is empty and Unused.
class Vocabulary {
 public:
  // Ids stay below `capacity`, the embedding's rows.
  explicit Vocabulary(std::uint64_t capacity);
  Vocabulary(Vocabulary&&) noexcept;
  Vocabulary& operator=(Vocabulary&&) noexcept;
  ~Vocabulary();

  std::uint64_t capacity() const { return capacity_; }
  // One more than the last id.
  TokenId size() const { return static_cast<TokenId>(types_.size()); }
  // It lives until the next change.
  std::string_view text(TokenId id) const;
  std::optional<TokenId> find(std::string_view text) const;

  std::span<TokenType> types() { return types_; }
  std::span<const TokenType> types() const { return types_; }
  std::span<float> scores() { return scores_; }
  std::span<const float> scores() const { return scores_; }

  void reserve(std::size_t count);
  // Adds or drops ids at the end.
  void resize(std::uint64_t count);
  // Fails if the id or the text is taken. An empty text leaves the id without a token.
  void add(std::uint64_t id, std::string_view text, TokenType type = TokenType::Normal,
           float score = 0);
  // For a list in which a text may repeat: as in Transformers, the last one has the token.
  void append(std::string_view text, float score = 0);
  void erase(TokenId id);

 private:
  struct Index;

  std::uint64_t capacity_;
  std::unique_ptr<Index> index_;
  std::vector<TokenType> types_;
  std::vector<float> scores_;
};

}  // namespace zt::tokenizers
