// Walks Protobuf messages where they lie in a file, so that no tensor's bytes are read or copied.
#pragma once

#include "common/read_ahead.hpp"
#include "zt/sdk/job.hpp"

namespace zt::onnx {

enum class WireType : std::uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

// Of the file. Reading takes from its front.
struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t length() const { return end - begin; }
  bool empty() const { return begin == end; }
};

struct Field {
  std::uint32_t number = 0;
  WireType type = WireType::Varint;
  std::uint64_t value = 0;  // of a varint
  Range bytes{};            // of the value, without its tag and length
};

class Wire {
 public:
  Wire(const sdk::Job& job, const sdk::File& file) : job_(job), blocks_(file) {}

  const sdk::Job& job() const { return job_; }
  const sdk::File& file() const { return blocks_.file(); }

  // Nothing at the end of the message.
  std::optional<Field> next(Range& message);
  // Gives how many it read, which is 0 only for an empty range.
  std::size_t varints(Range& run, std::span<std::uint64_t> out);
  std::string text(const Field& field);
  // Of a StringStringEntryProto.
  std::pair<std::string, std::string> entry(const Field& field);
  // The bytes of a field that must be a message or a string.
  static Range body(const Field& field);

 private:
  std::uint64_t varint(Range& run);

  sdk::Job job_;
  common::ReadAhead blocks_;
  std::uint64_t text_bytes_ = 0;
};

}  // namespace zt::onnx
