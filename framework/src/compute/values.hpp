// The numbers that a tensor stands for, and converting its elements to and from f32.
#pragma once

#include "zt/context.hpp"

namespace zt {

// Bytes are aligned for the storage type, and start with a whole element.
struct ElementType {
  std::string name() const { return type.empty() ? std::string(to_string(dtype)) : type; }

  DType dtype = DType::F32;
  std::string type{};  // the logical type's id, or empty
  std::uint64_t bits = 0;
  bool floating = false;  // it can be cast and quantized
  // Each is empty where there is no such conversion.
  std::function<void(const std::byte*, std::size_t count, float*)> to_f32{};
  std::function<void(const float*, std::size_t count, std::byte*)> from_f32{};
};

// Unsupported for a logical type that the vocabulary lacks.
ElementType element_type(const Vocabulary& vocabulary, DType dtype, std::string_view type = {});

// How many values to read at once: few enough to stay in cache.
inline constexpr std::uint64_t batch_length = 64U << 10;

// As Reader::sequential and Reader::finish, for all parts.
bool reads_in_order(const TensorInfo& tensor);
void finish_reading(const TensorInfo& tensor);

using ReadFloats = std::function<void(std::uint64_t first, std::span<float> out)>;

// Reads values that are stored in blocks: the fewest elements that can be decoded alone.
struct ValueReader {
  // Any range of elements, in row-major order, from any thread, in bounded memory.
  void read(std::uint64_t first, std::span<float> out) const;

  const TensorInfo& tensor;
  std::uint64_t block = 1;
  std::uint64_t count = 0;
  ReadFloats decode;  // gets a range that starts a block, and ends with one or with the tensor
};

// For a dense tensor of real numbers, or one whose layout has code to dequantize it. Otherwise
// Unsupported, naming the layout or type. The tensor must outlive the result.
std::unique_ptr<ValueReader> open_values(const Context& context, const TensorInfo& tensor);

// The same for the elements of one part, as `type` converts them.
std::unique_ptr<ValueReader> open_elements(const Context& context, const TensorInfo& tensor,
                                           const PartInfo& part, ElementType type);

}  // namespace zt
