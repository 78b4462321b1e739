// The numbers that a tensor stands for.
#pragma once

#include "zt/context.hpp"

namespace zt {

class ValueReader {
 public:
  virtual ~ValueReader() = default;
  // Any range of elements, in row-major order, from any thread, in bounded memory.
  virtual void read(std::uint64_t first, std::span<float> out) const = 0;
};

// For a dense tensor of real numbers, or one whose layout has code to dequantize it. Otherwise
// Unsupported, naming the layout or type. The tensor must outlive the result.
std::unique_ptr<ValueReader> open_values(const Context& context, const TensorInfo& tensor);

}  // namespace zt
