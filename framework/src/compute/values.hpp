// The numbers that a tensor stands for.
#pragma once

#include "compute/elements.hpp"
#include "zt/context.hpp"

namespace zt {

class ValueReader {
 public:
  explicit ValueReader(const TensorInfo& tensor) : tensor_(tensor) {}
  virtual ~ValueReader() = default;

  // Any range of elements, in row-major order, from any thread, in bounded memory.
  virtual void read(std::uint64_t first, std::span<float> out) const = 0;

  // As Reader's, but in elements.
  std::uint64_t granule() const;
  bool sequential() const;
  void finish() const;
  // How many elements to read at once: few enough to stay in cache.
  std::uint64_t batch() const { return batch_; }

  const TensorInfo& tensor() const { return tensor_; }

 private:
  const TensorInfo& tensor_;
  std::uint64_t batch_ = 64U << 10;
};

// For a dense tensor of real numbers, or one whose layout has code to dequantize it. Otherwise
// Unsupported, naming the layout or type. The tensor must outlive the result.
std::unique_ptr<ValueReader> open_values(const Context& context, const TensorInfo& tensor);

// The same for the elements of one part, as `type` converts them.
std::unique_ptr<ValueReader> open_elements(const Context& context, const TensorInfo& tensor,
                                           const PartInfo& part, ElementType type);

}  // namespace zt
