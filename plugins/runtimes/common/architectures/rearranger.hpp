// Tensors that hold the elements of others in another order, or a function of them. Nothing is read
// until the result is. A quantized tensor keeps its blocks where a cut does not go through one, and
// else becomes f32.
#pragma once

#include "common/scaled/transposer.hpp"

namespace zt::architectures {

class Rearranger {
 public:
  using Shape = std::vector<std::uint64_t>;

  explicit Rearranger(const sdk::Job& job);

  // Sees the elements as (groups, a, b, run), and gives them as (groups, b, a, run).
  sdk::TensorHandle swap_axes(sdk::TensorHandle tensor, std::uint64_t groups, std::uint64_t a,
                              std::uint64_t b, const Shape& shape) const;
  // Each of `groups` equal runs has a share of every result, one after another.
  std::vector<sdk::TensorHandle> split(sdk::TensorHandle tensor, std::uint64_t groups,
                                       std::span<const Shape> shapes) const;
  // The inverse of that. With one group it concatenates, stacks or reshapes.
  sdk::TensorHandle join(std::vector<sdk::TensorHandle> tensors, std::uint64_t groups,
                         const Shape& shape) const;

  // In f32. Without a function the values stay.
  sdk::TensorHandle map(const sdk::TensorHandle& tensor,
                        std::function<float(float)> function = {}) const;
  // In the type of `like` if that is dense, and else f32.
  sdk::TensorHandle zeros(const sdk::TensorHandle& like, const Shape& shape) const;

 private:
  // The fewest elements that have bytes of their own.
  std::uint64_t block_of(const sdk::TensorHandle& tensor) const;

  sdk::Job job_;
  std::shared_ptr<common::TileCache> cache_;
  scaled::Transposer transposer_;
};

// Dense, and of that storage type with no further meaning.
bool has_dtype(const sdk::Tensor& tensor, zt_dtype dtype);
// f32, f16 or bf16.
bool is_plain_float(const sdk::Tensor& tensor);

}  // namespace zt::architectures
