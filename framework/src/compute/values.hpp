// The numbers that a tensor stands for.
#pragma once

#include "compute/elements.hpp"
#include "zt/context.hpp"

namespace zt {

// How many values to read at once: few enough to stay in cache.
inline constexpr std::uint64_t batch_length = 64U << 10;

// As Reader::sequential and Reader::finish, for all parts.
bool reads_in_order(const TensorInfo& tensor);
void finish_reading(const TensorInfo& tensor);

class ValueReader {
 public:
  explicit ValueReader(const TensorInfo& tensor) : tensor_(tensor) {}
  virtual ~ValueReader() = default;

  // Any range of elements, in row-major order, from any thread, in bounded memory.
  virtual void read(std::uint64_t first, std::span<float> out) const = 0;

  const TensorInfo& tensor() const { return tensor_; }

 private:
  const TensorInfo& tensor_;
  
};

// For a dense tensor of real numbers, or one whose layout has code to dequantize it. Otherwise
// Unsupported, naming the layout or type. The tensor must outlive the result.
std::unique_ptr<ValueReader> open_values(const Context& context, const TensorInfo& tensor);

// The same for the elements of one part, as `type` converts them.
std::unique_ptr<ValueReader> open_elements(const Context& context, const TensorInfo& tensor,
                                           const PartInfo& part, ElementType type);

}  // namespace zt
