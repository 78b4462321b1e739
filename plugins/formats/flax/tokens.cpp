#include "flax/tokens.hpp"

#include <algorithm>

// Unless it finds such a macro, the header defines `bool` as `unsigned`, as the library was built.
extern "C" {
#include <mpack.h>
}
#undef bool

namespace zt::flax {
namespace {

using sdk::Value;

Token convert(const mpack_token_t& raw) {
  switch (raw.type) {
    case MPACK_TOKEN_BOOLEAN:
      return {.scalar = Value::boolean(mpack_unpack_boolean(raw) != 0)};
    case MPACK_TOKEN_UINT:
      return {.scalar = Value::integer(mpack_unpack_uint(raw))};
    case MPACK_TOKEN_SINT:
      return {.scalar = Value::integer(mpack_unpack_sint(raw))};
    case MPACK_TOKEN_FLOAT:
      return {.scalar = Value::real(mpack_unpack_float_fast(raw))};
    case MPACK_TOKEN_STR:
      return {.kind = Token::Kind::Text, .length = raw.length};
    case MPACK_TOKEN_BIN:
      return {.kind = Token::Kind::Bytes, .length = raw.length};
    case MPACK_TOKEN_EXT:
      return {.kind = Token::Kind::Extension, .length = raw.length, .extension = raw.data.ext_type};
    case MPACK_TOKEN_ARRAY:
      return {.kind = Token::Kind::Array, .length = raw.length};
    case MPACK_TOKEN_MAP:
      return {.kind = Token::Kind::Map, .length = raw.length};
    default:
      return {};
  }
}

}  // namespace

Token Tokens::next() {
  require_bytes(1);
  const std::string_view start =
      sdk::as_text(blocks_.peek(at_, std::min<std::uint64_t>(bytes_left(), MPACK_MAX_TOKEN_LEN)));
  const char* rest = start.data();
  std::size_t rest_size = start.size();
  mpack_tokbuf_t state;
  mpack_tokbuf_init(&state);
  mpack_token_t raw = mpack_pack_nil();
  const int status = mpack_read(&state, &rest, &rest_size, &raw);
  if (status == MPACK_EOF) {
    require_bytes(start.size() + 1);
  }
  expect(status == MPACK_OK, "a value has no type of MessagePack");
  at_ += start.size() - rest_size;

  Token token = convert(raw);
  token.offset = at_;
  require_bytes(token.length);  // an item takes one at least
  if (token.kind != Token::Kind::Array && token.kind != Token::Kind::Map) {
    at_ += token.length;
  }
  return token;
}

std::string_view Tokens::bytes_of(const Token& token) {
  return sdk::as_text(blocks_.peek(token.offset, token.length));
}

void Tokens::expect(bool holds, std::string_view fault) const {
  if (!holds) {
    sdk::Error error(ZT_ERROR_MALFORMED,
                     sdk::concat(fault, ": it is damaged, or no Flax checkpoint"));
    error.offset = at_;
    throw sdk::Error(std::move(error));
  }
}

void Tokens::require_bytes(std::uint64_t count) const {
  if (count > bytes_left()) {
    expect(end_ == blocks_.length(), "a value passes the end of its extension");
    sdk::fail(ZT_ERROR_MALFORMED, "the file has ", end_, " bytes and needs at least ", at_ + count,
              ": it is cut short, so resume or repeat the download");
  }
}

}  // namespace zt::flax
