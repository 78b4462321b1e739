#include "pipeline/budget.hpp"

#include <algorithm>

#include "base/context.hpp"

namespace zt {
namespace {

constexpr std::uint64_t usual_budget = 60U << 20;
// Spent only to keep a second worker.
constexpr std::uint64_t largest_budget = 96U << 20;
// However small its pieces, a worker has a stack, a heap of its own and a codec's tables.
constexpr std::uint64_t least_bytes = 1536U << 10;
// A batch of values: stored, as f32 and converted.
constexpr std::uint64_t batch_bytes = 1U << 20;

}  // namespace

std::uint64_t reading_bytes(const TensorInfo& tensor, const PartInfo& part) {
  if (tensor.derived_from) {
    return reading_bytes(*tensor.derived_from);
  }
  return part.reader ? 2 * std::min({part.reader->granule(), part.length, largest_granule}) : 0;
}

std::uint64_t reading_bytes(const TensorInfo& tensor) {
  std::uint64_t bytes = batch_bytes;
  for (const PartInfo& part : tensor.parts) {
    bytes += reading_bytes(tensor, part);
  }
  return bytes;
}

unsigned affordable_workers(const Context& context, std::uint64_t bytes_each) {
  const std::uint64_t least = bytes_each <= largest_budget / 2 ? 2 : 1;
  const std::uint64_t room = std::max(usual_budget / std::max(bytes_each, least_bytes), least);
  return static_cast<unsigned>(std::min<std::uint64_t>(thread_count(context), room));
}

}  // namespace zt
