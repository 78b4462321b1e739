// Serves a tensor whose elements are a repeated field of its message: varints, or floats in pieces.
#pragma once

#include <mutex>

#include "onnx/wire.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::onnx {

struct TypedValues {
  Range message;
  std::uint32_t field = 0;
  bool varints = false;
  std::uint64_t word = 0;    // the bytes that each value gives
  std::uint64_t length = 0;  // that all give
};

class TypedReader final : public sdk::Reader {
 public:
  TypedReader(const Wire& wire, const TypedValues& values)
      : job_(wire.job()), file_(wire.file()), values_(values), position_{values.message} {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override;
  bool sequential() const override { return true; }

 private:
  struct ReadPosition {
    Range message;            // what is left of it
    Range run{};              // what is left of the current field
    std::uint64_t given = 0;  // bytes of the tensor before this position
  };

  bool find_run(Wire& wire, ReadPosition& position) const;
  std::string decode(Wire& wire, ReadPosition& position, std::uint64_t most) const;

  sdk::Job job_;
  sdk::File file_;
  TypedValues values_;
  mutable std::mutex mutex_;
  mutable ReadPosition position_;  // at or before the end of the last read
};

}  // namespace zt::onnx
