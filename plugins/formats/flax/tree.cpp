#include "flax/tree.hpp"

#include <algorithm>

#include "flax/arrays.hpp"

namespace zt::flax {
namespace {

using sdk::Value;

Node tensor_node(sdk::Tensor tensor) {
  return {.kind = Node::Kind::Tensor,
          .tensor = std::make_unique<sdk::Tensor>(std::move(tensor)),
          .is_plain = false};
}

class TreeReader {
 public:
  TreeReader(const sdk::Job& job, const sdk::File& file) : job_(job), tokens_(file) {}

  Node read_all() {
    Node root = read("", 0);
    tokens_.expect(tokens_.bytes_left() == 0, "more follows its first value");
    return root;
  }

 private:
  // `path` is for messages.
  Node read(const std::string& path, std::uint64_t depth) {
    count_bytes(sizeof(Node) + path.size());
    const Token token = tokens_.next();
    if (token.kind == Token::Kind::Map || token.kind == Token::Kind::Array) {
      return read_children(token, path, depth);
    }
    if (token.kind == Token::Kind::Extension) {
      return sdk::in_tensor(path, [&] { return read_extension(token); });
    }
    return {.value = value_of(token)};
  }

  Value value_of(const Token& token) {
    if (token.kind == Token::Kind::Scalar) {
      return token.scalar;
    }
    job_.check_limit(ZT_LIMIT_STRING_BYTES, token.length, "a string");
    count_bytes(token.length);
    const std::string_view bytes = tokens_.bytes_of(token);
    return token.kind == Token::Kind::Text ? Value::text(bytes)
                                           : Value::bytes(sdk::as_bytes(bytes));
  }

  std::string read_key() {
    const Token token = tokens_.next();
    tokens_.expect(token.kind == Token::Kind::Text || token.kind == Token::Kind::Bytes ||
                       token.scalar.is_integer(),
                   "a key is neither text nor an integer");
    return token.scalar.is_integer() ? token.scalar.to_json()
                                     : std::string(value_of(token).as_text());
  }

  Node read_children(const Token& token, const std::string& path, std::uint64_t depth) {
    job_.check_limit(ZT_LIMIT_DEPTH, depth, "the nesting of values");
    const bool is_map = token.kind == Token::Kind::Map;
    Node node{.kind = is_map ? Node::Kind::Map : Node::Kind::List};
    for (std::uint64_t i = 0; i < token.length; ++i) {
      std::string key = is_map ? read_key() : std::to_string(i);
      node.children.push_back(read(depth == 0 ? key : sdk::concat(path, "/", key), depth + 1));
      node.children.back().key = std::move(key);
      node.is_plain = node.is_plain && node.children.back().is_plain;
    }
    if (node.find(chunked_key) != nullptr) {
      return sdk::in_tensor(path, [&] { return tensor_node(join_chunks(job_, node)); });
    }
    return node;
  }

  Node read_extension(const Token& token) {
    if (token.extension == complex_extension) {
      return {.value = tokens_.inside(token, [&] { return read_complex(); })};
    }
    if (token.extension != array_extension && token.extension != scalar_extension) {
      return {.kind = Node::Kind::Unknown, .is_plain = false};
    }
    count_bytes(sizeof(sdk::Tensor) + sizeof(sdk::Part));
    sdk::Tensor tensor = tokens_.inside(token, [&] { return read_array(job_, tokens_); });
    const auto scalar = token.extension == scalar_extension ? scalar_of(tensor) : std::nullopt;
    return scalar ? Node{.value = *scalar} : tensor_node(std::move(tensor));
  }

  Value read_complex() {
    const Token pair = tokens_.next();
    tokens_.expect(pair.kind == Token::Kind::Array && pair.length == 2,
                   "a complex number is no pair");
    const double real = tokens_.next().scalar.as_double("a complex number's part");
    return Value::array({Value::real(real),
                         Value::real(tokens_.next().scalar.as_double("a complex number's part"))});
  }

  // One byte of the file can be a node, so it is their size in memory that counts.
  void count_bytes(std::uint64_t bytes) {
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, held_ += bytes, "the size of its tree");
  }

  sdk::Job job_;
  Tokens tokens_;
  std::uint64_t held_ = 0;
};

}  // namespace

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return found != children.end() ? &*found : nullptr;
}

Node read_tree(const sdk::Job& job, const sdk::File& file) {
  return TreeReader(job, file).read_all();
}

}  // namespace zt::flax
