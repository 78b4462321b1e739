// The numbers that a tensor stands for, converting its elements to and from f32, and buffers for
// that.
#pragma once

#include <algorithm>

#include "zt/context.hpp"

namespace zt {

// Bytes of no set value, on a cache line's boundary. Each thread keeps its last few, since fresh
// pages for every piece would cost more than most of the arithmetic on them.
class Scratch {
 public:
  explicit Scratch(std::size_t size);
  ~Scratch();
  Scratch(Scratch&&) noexcept = default;
  Scratch& operator=(Scratch&&) = delete;

  MutableByteSpan bytes() const { return {reinterpret_cast<std::byte*>(lines_.data()), size_}; }
  std::span<float> floats() const {
    return {reinterpret_cast<float*>(lines_.data()), size_ / sizeof(float)};
  }

 private:
  struct alignas(64) CacheLine {
    CacheLine() {}  // so that a vector does not clear it
    std::byte bytes[64];
  };
  static thread_local std::vector<std::vector<CacheLine>> spare;

  mutable std::vector<CacheLine> lines_;
  std::size_t size_;
};

// All counts are in items: bytes or floats.
struct Grid {
  std::uint64_t total = 0;
  std::uint64_t block = 1;  // the last block may be shorter
  std::uint64_t most = 0;   // to compute at once, unless one block is more
};

// Fills `out` with the items from `first` on, which are within the total. `compute(first, items)`
// gets whole blocks: a piece of `out`, or scratch where the range starts or ends within a block.
template <class Item, class Compute>
void cut_into_blocks(const Grid& grid, std::uint64_t first, std::span<Item> out,
                     const Compute& compute) {
  const std::uint64_t step = std::max(grid.most / grid.block * grid.block, grid.block);
  while (!out.empty()) {
    const std::uint64_t skipped = first % grid.block;
    const bool to_the_end = first + out.size() == grid.total;
    const std::uint64_t whole = to_the_end ? out.size() : out.size() / grid.block * grid.block;
    std::size_t done = std::min(whole, step);
    if (skipped == 0 && done != 0) {
      compute(first, out.first(done));
    } else {
      const std::size_t count = std::min(grid.block, grid.total - (first - skipped));
      const Scratch scratch(count * sizeof(Item));
      const std::span block(reinterpret_cast<Item*>(scratch.bytes().data()), count);
      compute(first - skipped, block);
      done = std::min<std::size_t>(count - skipped, out.size());
      std::ranges::copy(block.subspan(skipped, done), out.begin());
    }
    first += done;
    out = out.subspan(done);
  }
}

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
