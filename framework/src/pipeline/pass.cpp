#include "pipeline/pass.hpp"

#include <numeric>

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

// Small enough to stay in a core's cache from the read, through the hash, to the write.
constexpr std::uint64_t usual_piece = 512U << 10;

// What a piece is best a multiple of.
std::uint64_t piece_unit(const PartInfo& part) {
  return std::max<std::uint64_t>(std::min(is_sequential(part) ? 0 : granule_of(part), part.length),
                                 1);
}

}  // namespace

// Inputs that are shorter than the tensor, as those of a stack are, are read in turn.
std::uint64_t reading_bytes(const TensorInfo& tensor) {
  const auto held_for = [](const TensorInfo& read) {
    std::uint64_t bytes = 0;
    for (const PartInfo& part : read.parts) {
      bytes +=
          read.inputs.empty() ? 2 * std::min({granule_of(part), part.length, largest_granule}) : 0;
    }
    return bytes;
  };
  std::uint64_t together = batch_bytes + held_for(tensor);
  std::uint64_t in_turn = 0;
  for_each_input(tensor, [&](const TensorInput& input) {
    const std::uint64_t bytes =
        held_for(*input.tensor) + (input.tensor->inputs.empty() ? 0 : batch_bytes);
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

Pass::Pass(const Context& context, const StreamItem& item, const StreamPlan& plan)
    : tensor_(*item.tensor), part_(*item.part) {
  in_part(tensor_, part_, [&] {
    require_readable(tensor_);
    if (plan.checks) {
      rule_ = value_rule(vocabulary_of(context), tensor_, part_);
    }
    cut(context, item);
  });
  const auto claim = digest_algorithm(plan.checks ? part_.digest : std::string_view());
  checks_digest_ = claim.has_value();
  if (plan.digests || claim == DigestAlgorithm::Xxh3) {
    xxh3_.emplace(DigestAlgorithm::Xxh3);
  }
  if (claim && claim != DigestAlgorithm::Xxh3) {
    claimed_.emplace(*claim);
  }
}

std::uint64_t Pass::bytes_at_once(const StreamItem& item) {
  const PartInfo& part = *item.part;
  const std::uint64_t granule = piece_unit(part);
  const std::uint64_t piece = item.piece != 0 ? item.piece : std::max(usual_piece, granule);
  const bool whole = item.tensor->inputs.empty() && granule > 1 && (item.piece % granule == 0);
  // A piece is held as it was stored, as it is, and as it will be stored.
  return (3 * std::min({piece, part.length, std::uint64_t{UINT32_MAX}})) +
         (whole || !part.reader ? 0 : reading_bytes(*item.tensor));
}

void Pass::cut(const Context& context, const StreamItem& item) {
  sequential_ = is_sequential(part_);
  if (item.piece == 0) {
    const std::uint64_t unit = std::lcm(piece_unit(part_), rule_.unit);
    piece_ = std::max(unit, usual_piece / unit * unit);
    shortfall_ = part_.length > piece_ ? item.position % piece_ / unit * unit : 0;
    return;
  }
  piece_ = item.piece;
  check_limit(context.limits, &Limits::decoded_bytes, std::min(piece_, part_.length),
              "the size of a piece");
  if (rule_.check && piece_ < part_.length && piece_ % rule_.unit != 0) {
    fail(ErrorKind::Unsupported, "pieces of {} bytes would cut elements of the type {} in two",
         piece_, part_.type);
  }
}

std::uint64_t Pass::piece_count() const {
  return std::max<std::uint64_t>(1, ceil_div(part_.length + shortfall_, piece_));
}

std::uint64_t Pass::piece_start(std::uint64_t index) const {
  return index == 0 ? 0 : index < piece_count() ? (index * piece_) - shortfall_ : part_.length;
}

void Pass::read(std::uint64_t offset, MutableByteSpan out) {
  read_part(tensor_, part_, offset, out);
  if (rule_.check && !out.empty()) {
    in_part(tensor_, part_, [&] { rule_.check(offset, out); });
  }
}

void Pass::hash(ByteSpan bytes) {
  if (xxh3_) {
    xxh3_->update(bytes);
  }
  if (claimed_) {
    claimed_->update(bytes);
  }
}

std::string Pass::finish() {
  std::string xxh3 = xxh3_ ? xxh3_->finish() : "";
  const std::string found = claimed_ ? claimed_->finish() : xxh3;
  in_part(tensor_, part_, [&] {
    if (checks_digest_ && found != part_.digest) {
      reject("Digest", "part '{}' is corrupt: its bytes hash to {}, but the file says {}",
             part_.name, found, part_.digest);
    }
    finish_part(part_);
  });
  return xxh3;
}

}  // namespace zt
