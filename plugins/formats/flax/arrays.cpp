#include "flax/arrays.hpp"

#include <algorithm>
#include <charconv>

#include "zt/sdk/minifloat.hpp"

namespace zt::flax {
namespace {

using sdk::Value;

constexpr auto types = std::to_array<common::ElementType>({
    {"bool", ZT_DTYPE_U8, "bool"},
    {"uint8", ZT_DTYPE_U8},
    {"uint16", ZT_DTYPE_U16},
    {"uint32", ZT_DTYPE_U32},
    {"uint64", ZT_DTYPE_U64},
    {"int8", ZT_DTYPE_I8},
    {"int16", ZT_DTYPE_I16},
    {"int32", ZT_DTYPE_I32},
    {"int64", ZT_DTYPE_I64},
    {"float16", ZT_DTYPE_F16},
    {"bfloat16", ZT_DTYPE_BF16},
    {"float32", ZT_DTYPE_F32},
    {"float64", ZT_DTYPE_F64},
    {"complex64", ZT_DTYPE_F32, "complex64", 64},
    {"complex128", ZT_DTYPE_F64, "complex128", 128},
    {"float8_e4m3fn", ZT_DTYPE_U8, "f8_e4m3fn"},
    {"float8_e4m3fnuz", ZT_DTYPE_U8, "f8_e4m3fnuz"},
    {"float8_e5m2", ZT_DTYPE_U8, "f8_e5m2"},
    {"float8_e5m2fnuz", ZT_DTYPE_U8, "f8_e5m2fnuz"},
    {"float8_e8m0fnu", ZT_DTYPE_U8, "f8_e8m0"},
});

// Serves located parts one after another.
class ChunkReader final : public sdk::Reader {
 public:
  explicit ChunkReader(std::vector<sdk::Part> chunks) : chunks_(std::move(chunks)) {
    for (const sdk::Part& chunk : chunks_) {
      starts_.push_back(starts_.back() + chunk.length);
    }
  }

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    while (!out.empty()) {
      const std::size_t i = std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1;
      const std::size_t count = std::min<std::uint64_t>(out.size(), starts_.at(i + 1) - offset);
      chunks_[i].file.read(chunks_[i].offset + (offset - starts_[i]), out.first(count));
      out = out.subspan(count);
      offset += count;
    }
  }

 private:
  std::vector<sdk::Part> chunks_;
  std::vector<std::uint64_t> starts_ = {0};  // and the end of the last
};

void check_length(const sdk::Tensor& tensor, const common::ElementType& type, std::uint64_t found) {
  if (const std::uint64_t needed = common::array_length(tensor.shape, type); needed != found) {
    sdk::fail(ZT_ERROR_MALFORMED, "its shape and type need ", needed, " bytes, but it has ", found);
  }
}

// Flax writes a tuple as a map with the keys "0", "1" and so on, which may come in any order.
std::vector<const Node*> items_of(const Node& map, std::string_view name) {
  const Node* tuple = map.find(name);
  if (tuple == nullptr || (tuple->kind != Node::Kind::Map && tuple->kind != Node::Kind::List)) {
    sdk::fail(ZT_ERROR_MALFORMED, "it is an array in chunks, and lacks its '", name, "'");
  }
  std::vector<const Node*> items(tuple->children.size());
  for (const Node& child : tuple->children) {
    std::size_t number = items.size();
    const char* const end = child.key.data() + child.key.size();
    if (std::from_chars(child.key.data(), end, number).ptr != end || number >= items.size() ||
        items[number] != nullptr) {
      sdk::fail(ZT_ERROR_MALFORMED, "the items of its '", name, "' are not numbered from 0 on");
    }
    items[number] = &child;
  }
  return items;
}

}  // namespace

sdk::Tensor read_array(const sdk::Job& job, Tokens& tokens) {
  constexpr std::uint64_t longest_type = 64;
  const Token fields = tokens.next();
  const Token shape = tokens.next();
  tokens.expect(
      fields.kind == Token::Kind::Array && fields.length == 3 && shape.kind == Token::Kind::Array,
      "an array is no list of a shape, a type and bytes");
  job.check_limit(ZT_LIMIT_RANK, shape.length, "its rank");
  sdk::Tensor tensor;
  while (tensor.shape.size() < shape.length) {
    tensor.shape.push_back(tokens.next().scalar.as_unsigned("a dimension"));
  }
  const Token name = tokens.next();
  const Token bytes = tokens.next();
  const auto is_string = [](const Token& token) {
    return token.kind == Token::Kind::Text || token.kind == Token::Kind::Bytes;
  };
  tokens.expect(is_string(name) && name.length <= longest_type && is_string(bytes),
                "an array lacks its type or its bytes");
  tensor.native_type = tokens.bytes_of(name);
  const common::ElementType* type = common::find_type(types, tensor.native_type);
  if (type == nullptr) {
    tensor.unreadable = sdk::concat("its NumPy type ", tensor.native_type, " is no tensor's");
    return tensor;
  }
  check_length(tensor, *type, bytes.length);
  tensor.parts = {
      common::array_part({{tokens.file(), bytes.offset, bytes.length}, *type, tensor.shape})};
  return tensor;
}

sdk::Tensor join_chunks(const sdk::Job& job, const Node& map) {
  sdk::Tensor tensor;
  for (const Node* size : items_of(map, "shape")) {
    tensor.shape.push_back(size->value.as_unsigned("a dimension"));
  }
  job.check_limit(ZT_LIMIT_RANK, tensor.shape.size(), "its rank");
  std::vector<sdk::Part> chunks;
  std::uint64_t length = 0;
  for (const Node* chunk : items_of(map, "chunks")) {
    if (chunk->tensor && !chunk->tensor->unreadable.empty()) {
      return {.shape = tensor.shape,
              .native_type = chunk->tensor->native_type,
              .unreadable = chunk->tensor->unreadable};
    }
    if (!chunk->tensor || !chunk->tensor->parts.at(0).file ||
        (!chunks.empty() && chunk->tensor->native_type != tensor.native_type)) {
      sdk::fail(ZT_ERROR_MALFORMED, "its chunks are not arrays of one type");
    }
    tensor.native_type = chunk->tensor->native_type;
    length += chunks.emplace_back(chunk->tensor->parts[0]).length;
  }
  if (chunks.empty()) {
    sdk::fail(ZT_ERROR_MALFORMED, "it is an array in chunks, and has none");
  }
  const common::ElementType& type = *common::find_type(types, tensor.native_type);
  check_length(tensor, type, length);
  tensor.parts = {type.part(length)};
  tensor.parts[0].reader = std::make_shared<ChunkReader>(std::move(chunks));
  return tensor;
}

std::optional<Value> scalar_of(const sdk::Tensor& tensor) {
  if (!tensor.shape.empty() || tensor.parts.empty() || tensor.native_type.starts_with("complex") ||
      tensor.native_type.starts_with("float8")) {
    return std::nullopt;
  }
  const sdk::Part& part = tensor.parts[0];
  const std::uint64_t bits = common::little_endian(
      common::StoredBytes{part.file, part.offset, part.length}.text(0, part.length));
  const std::uint64_t spare = 64 - (8 * part.length);
  switch (part.dtype) {
    case ZT_DTYPE_F64:
      return Value::scalar(ZT_KIND_F64, bits);
    case ZT_DTYPE_F32:
      return Value::scalar(ZT_KIND_F32, bits);
    case ZT_DTYPE_F16:
    case ZT_DTYPE_BF16:
      return Value::real((part.dtype == ZT_DTYPE_F16 ? sdk::f16 : sdk::bf16)
                             .decode(static_cast<std::uint16_t>(bits)));
    default:
      return !part.type.empty() ? Value::boolean(bits != 0)
             : part.dtype < ZT_DTYPE_I8
                 ? Value::integer(bits)
                 : Value::integer(static_cast<std::int64_t>(bits << spare) >> spare);
  }
}

}  // namespace zt::flax
