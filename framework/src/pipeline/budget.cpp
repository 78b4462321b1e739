#include "pipeline/budget.hpp"

#include <algorithm>

#include "base/context.hpp"
#include "base/part.hpp"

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

// Inputs that are shorter than the tensor, as those of a stack are, are read in turn.
std::uint64_t reading_bytes(const TensorInfo& tensor) {
  const auto held_for = [](const TensorInfo& read) {
    std::uint64_t bytes = 0;
    for (const PartInfo& part : read.parts) {
      bytes += part.reader && read.inputs.empty() ? 2 * std::min({part.reader->granule(), part.length, largest_granule}) : 0;
    }
    return bytes;
  };
  std::uint64_t together = batch_bytes + held_for(tensor);
  std::uint64_t in_turn = 0;
  for_each_input(tensor, [&](const TensorInput& input) {
    const std::uint64_t bytes = held_for(*input.tensor) + (input.tensor->inputs.empty() ? 0 : batch_bytes);
    const bool in_step = input.count >= elements_of(tensor);
    together += in_step ? bytes : 0;
    in_turn = std::max(in_turn, in_step ? 0 : bytes);
    return true;
  });
  return together + in_turn;
}

unsigned affordable_workers(const Context& context, std::uint64_t bytes_each) {
  const std::uint64_t least = bytes_each <= largest_budget / 2 ? 2 : 1;
  const std::uint64_t room = std::max(usual_budget / std::max(bytes_each, least_bytes), least);
  return static_cast<unsigned>(std::min<std::uint64_t>(thread_count(context), room));
}

}  // namespace zt
