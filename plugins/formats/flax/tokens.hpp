// Reads MessagePack token by token where it lies in a file, so that no array's bytes are read.
#pragma once

#include "common/read_ahead.hpp"

namespace zt::flax {

struct Token {
  enum class Kind : std::uint8_t { Scalar, Text, Bytes, Extension, Array, Map };

  Kind kind = Kind::Scalar;
  sdk::Value scalar{};
  std::uint64_t length = 0;  // of an array or map in items, and of the others in bytes
  std::uint64_t offset = 0;  // of those bytes
  int extension = 0;
};

class Tokens {
 public:
  explicit Tokens(const sdk::File& file) : blocks_(file), end_(file.length()) {}

  const sdk::File& file() const { return blocks_.file(); }
  std::uint64_t bytes_left() const { return end_ - at_; }

  // Moves past the token and its bytes.
  Token next();
  // They live until the next call.
  std::string_view bytes_of(const Token& token);

  // Runs `body` on the tokens that make up an extension's bytes. It must take all of them.
  template <class Body>
  auto inside(const Token& extension, const Body& body) {
    const std::uint64_t outer_end = std::exchange(end_, at_);
    at_ = extension.offset;
    auto result = body();
    expect(at_ == end_, "an extension has spare bytes");
    end_ = outer_end;
    return result;
  }

  void expect(bool holds, std::string_view fault) const;

 private:
  void require_bytes(std::uint64_t count) const;

  common::ReadAhead blocks_;
  std::uint64_t at_ = 0;
  std::uint64_t end_;
};

}  // namespace zt::flax
