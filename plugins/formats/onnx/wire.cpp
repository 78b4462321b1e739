#include "onnx/wire.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>

namespace zt::onnx {
namespace {

constexpr std::uint64_t longest_varint = 10;

template <class... Pieces>
[[noreturn]] void fail_wire(std::uint64_t offset, const Pieces&... pieces) {
  sdk::Error error(ZT_ERROR_MALFORMED,
                   sdk::concat(pieces..., ": it is cut short, damaged or no ONNX model"));
  error.offset = offset;
  throw sdk::Error(std::move(error));
}

}  // namespace

std::size_t Wire::varints(Range& run, std::span<std::uint64_t> out) {
  const sdk::Bytes bytes =
      blocks_.peek(run.begin, std::min(run.length(), out.size() * longest_varint));
  const int size = static_cast<int>(bytes.size());
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                            size);
  std::size_t count = 0;
  for (; count < out.size() && in.CurrentPosition() < size; ++count) {
    if (!in.ReadVarint64(&out[count])) {
      fail_wire(run.begin, "a number does not end");
    }
  }
  run.begin += in.CurrentPosition();
  return count;
}

std::uint64_t Wire::varint(Range& run) {
  std::uint64_t value = 0;
  if (varints(run, {&value, 1}) == 0) {
    fail_wire(run.begin, "a field has no value");
  }
  return value;
}

std::optional<Field> Wire::next(Range& message) {
  if (message.empty()) {
    return std::nullopt;
  }
  const std::uint64_t tag = varint(message);
  Field field{static_cast<std::uint32_t>(tag >> 3), static_cast<WireType>(tag & 7)};
  if (field.number == 0 || tag > UINT32_MAX) {
    fail_wire(message.begin, "a field has no number");
  }
  std::uint64_t length = 0;
  if (field.type == WireType::Varint) {
    Range rest = message;
    field.value = varint(rest);
    length = rest.begin - message.begin;
  } else if (field.type == WireType::Delimited) {
    length = varint(message);
  } else if (field.type == WireType::Fixed32 || field.type == WireType::Fixed64) {
    length = field.type == WireType::Fixed32 ? 4 : 8;
  } else {
    fail_wire(message.begin, "a field has the wire type ", tag & 7);
  }
  if (length > message.length()) {
    fail_wire(message.begin, "the file has ", blocks_.length(), " bytes, and a field needs ",
              message.begin + std::min(length, UINT64_MAX - message.begin),
              " where its message ends at ", message.end);
  }
  field.bytes = {message.begin, message.begin + length};
  message.begin += length;
  return field;
}

Range Wire::body(const Field& field) {
  if (field.type != WireType::Delimited) {
    fail_wire(field.bytes.begin, "field ", field.number, " is a number");
  }
  return field.bytes;
}

std::string Wire::text(const Field& field) {
  const Range range = body(field);
  job_.check_limit(ZT_LIMIT_STRING_BYTES, range.length(), "a string");
  job_.check_limit(ZT_LIMIT_METADATA_BYTES, text_bytes_ += range.length(), "the model's strings");
  return std::string(sdk::as_text(blocks_.peek(range.begin, range.length())));
}

std::pair<std::string, std::string> Wire::entry(const Field& field) {
  std::pair<std::string, std::string> pair;
  for (Range rest = body(field); const auto side = next(rest);) {
    if (side->number <= 2) {
      (side->number == 1 ? pair.first : pair.second) = text(*side);
    }
  }
  return pair;
}

}  // namespace zt::onnx
