// Tensors whose bytes are computed from other tensors, a range at a time; casts, and views.
#pragma once

#include <cmath>

#include "base/fail.hpp"
#include "compute/values.hpp"

namespace zt {

// For the loss `range`: a change of type that makes a finite value infinite or NaN, or most of a
// tensor's non-zero values zero.
struct RangeCounts {
  std::uint64_t nonzero = 0;
  std::uint64_t zeroed = 0;      // of those
  std::uint64_t overflowed = 0;  // finite values that no longer are
};

template <class Number>
RangeCounts count_range_loss(std::span<const Number> before, std::span<const float> after) {
  RangeCounts counts;
  for (std::size_t i = 0; i < before.size(); ++i) {
    counts.nonzero += before[i] != 0 ? 1 : 0;
    counts.zeroed += before[i] != 0 && after[i] == 0 ? 1 : 0;
    counts.overflowed += std::isfinite(before[i]) && !std::isfinite(after[i]) ? 1 : 0;
  }
  return counts;
}

// Whether slabs of `each` bytes fill a part. A last one that is short takes what is left.
inline bool slabs_fill(std::uint64_t count, std::uint64_t slab, std::uint64_t each,
                       std::uint64_t length) {
  const Checked whole = checked_mul(count / slab, each);
  return count % slab == 0 ? whole == length : whole && length > *whole && length - *whole <= each;
}

class RangeCheck;

// The elements that one call computes: whole blocks, in which losses of range are counted.
struct Batch {
  // Calls `count_block(at, size)`, with `at` from `first`, for each block.
  void count_losses(const std::function<RangeCounts(std::size_t, std::size_t)>& count_block) const;

  std::uint64_t first = 0;
  std::size_t count = 0;
  RangeCheck* range = nullptr;
  bool inspecting = false;  // a loss is then only counted
};

// Its functions are called from many threads.
struct Computation {
  std::vector<TensorInput> inputs{};
  // Every `slab` of the `count` elements gives the next `slab_bytes[p]` bytes of part p. The last
  // slab may be short, and a block is a whole number of them.
  std::uint64_t count = 0;
  std::uint64_t slab = 1;
  std::vector<std::uint64_t> slab_bytes{};
  // Fills all parts at once, each aligned for its type.
  std::function<void(const Batch&, void* const* parts)> compute{};
  std::function<void(const Batch&)> inspect{};  // only counts the losses, if that is cheaper
  std::string rounds_to{};                      // the type or layout; empty if it counts no losses
};

// Gives `tensor` its inputs, and a reader to each part that has slab bytes.
void serve(const Context& context, Computation computation, TensorInfo& tensor);

// Those so far. With `inspect` it first reads all that it needs, and refuses nothing.
std::vector<Loss> range_losses(const Context& context, const Catalog& catalog, bool inspect);

// In lower case, and with "f16" for "fp16" and "float16".
std::string float_type_name(std::string_view name);

// The float type that a user names: a storage type, or a logical type that f32 converts to.
ElementType choose_float_type(const Context& context, std::string_view name);

// Whether a tensor's layout stands for numbers that it does not store as they are. An unknown
// layout may, so it counts.
bool is_quantized(const Vocabulary& vocabulary, const TensorInfo& tensor);
// The part of a dense or sparse tensor that holds its values, if they are floats; else null.
const PartInfo* float_part(const Vocabulary& vocabulary, const TensorInfo& tensor);

// A dense tensor with the name and shape of `like`, under the loss "range". `values` has only the
// inputs, the count and the slab, and `read` gives the numbers in whole slabs.
TensorInfo rounded(const Context& context, const TensorInfo& like, const ElementType& target,
                   Computation values, ReadFloats read);

// `source` with its float part in another type; or, if it is quantized, its values as a dense
// tensor with no attributes. Nothing is read until the result is.
TensorInfo cast(const Context& context, const std::shared_ptr<const TensorInfo>& source,
                const ElementType& target);

// As zt_source_api.view. A part that is one run of located bytes stays located.
TensorInfo make_view(const Vocabulary& vocabulary, std::string name,
                     std::vector<std::uint64_t> shape, std::span<const TensorInput> spans);

}  // namespace zt
