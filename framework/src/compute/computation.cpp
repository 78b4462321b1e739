#include "compute/computation.hpp"

#include <ranges>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"

namespace zt {
namespace {

constexpr std::uint64_t least_block = 4096;
// For the bytes that wait in the whole process. What finds no room is computed again.
constexpr std::uint64_t waiting_budget = 24U << 20;
std::atomic<std::uint64_t> waiting_bytes = 0;

}  // namespace

// Counts each block of one tensor once, however often and in whatever order it is read, from any
// thread.
class RangeCheck {
 public:
  RangeCheck(Context context, std::string tensor, std::string type, std::uint64_t blocks)
      : context_(std::move(context)),
        tensor_(std::move(tensor)),
        type_(std::move(type)),
        unseen_(blocks) {}

  // Refuses a loss that is not allowed as soon as it is certain. Warns of one that is.
  void count(std::uint64_t block, const RangeCounts& counts) {
    const std::scoped_lock lock(mutex_);
    const bool is_new = unseen_ != 0 && (block >= seen_.size() || !seen_[block]);
    if (is_new) {
      seen_.resize(std::max<std::size_t>(seen_.size(), block + 1));
      seen_[block] = true;
      total_.nonzero += counts.nonzero;
      total_.zeroed += counts.zeroed;
      total_.overflowed += counts.overflowed;
      if (--unseen_ == 0) {
        seen_ = std::vector<bool>();
      }
    }
    const bool last = is_new && unseen_ == 0;
    if (tolerating_ != 0 || (!last && is_allowed(context_, "range"))) {
      return;
    }
    if (const std::optional<Loss> lost = loss()) {
      require_allowed(context_, *lost);
      warn(context_, "lost " + lost->what);
    }
  }

  // It does neither while the result is held.
  std::shared_ptr<void> tolerate() {
    ++tolerating_;
    return {nullptr, [this](void*) { --tolerating_; }};
  }

  // Of the blocks so far.
  std::optional<Loss> loss() {
    const std::scoped_lock lock(mutex_);
    if (total_.overflowed != 0) {
      const std::string how_many = unseen_ == 0 ? std::to_string(total_.overflowed) : "some";
      return Loss{"range",
                  fmt::format("{} finite values of tensor '{}', which {} makes infinity or NaN",
                              how_many, tensor_, type_)};
    }
    if (unseen_ == 0 && total_.zeroed > total_.nonzero / 2) {
      return Loss{"range",
                  fmt::format("{} of the {} non-zero values of tensor '{}', which {} makes zero",
                              total_.zeroed, total_.nonzero, tensor_, type_)};
    }
    return std::nullopt;
  }

 private:
  Context context_;
  std::string tensor_;
  std::string type_;
  std::recursive_mutex mutex_;
  std::vector<bool> seen_;  // grows with the blocks, and is freed after the last
  std::uint64_t unseen_;
  RangeCounts total_;
  std::atomic<unsigned> tolerating_ = 0;
};

class ComputedPart final : public Reader {
 public:
  ComputedPart(std::shared_ptr<const Computation> computation, std::size_t index,
               const PartInfo& part)
      : shared_(std::move(computation)),
        index_(index),
        length_(part.length),
        width_(width(part.dtype)),
        unit_(shared_->waiting_.empty() ? shared_->block_ : shared_->batch_),
        unit_bytes_(unit_ / shared_->slab_ * shared_->slab_bytes_[index]) {}

  const Computation& computation() const { return *shared_; }

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    const Grid grid{length_, unit_bytes_, shared_->batch_ / unit_ * unit_bytes_};
    cut_into_blocks(grid, offset, out, [&](std::uint64_t at, MutableByteSpan bytes) {
      if (reinterpret_cast<std::uintptr_t>(bytes.data()) % width_ == 0) {
        shared_->read_batch(index_, at / unit_bytes_ * unit_, bytes);
      } else {
        const Scratch aligned(bytes.size());
        shared_->read_batch(index_, at / unit_bytes_ * unit_, aligned.bytes());
        std::ranges::copy(aligned.bytes(), bytes.begin());
      }
    });
  }

  // A worker then has a granule of the first input to itself, unless that makes too large a piece.
  std::uint64_t granule() const override {
    constexpr std::uint64_t largest = 4U << 20;
    double share = 0;
    if (!shared_->inputs_.empty()) {
      for (const PartInfo& part : shared_->inputs_[0].tensor->parts) {
        if (const auto length = static_cast<double>(part.length); length != 0) {
          share = std::max(share, static_cast<double>(granule_of(part)) / length);
        }
      }
    }
    const auto bytes =
        static_cast<std::uint64_t>(std::min(share * static_cast<double>(length_), double{largest}));
    return std::max<std::uint64_t>(ceil_div(bytes, unit_bytes_), 1) * unit_bytes_;
  }

  bool sequential() const override {
    return std::ranges::any_of(
        shared_->inputs_, [](const TensorInput& input) { return reads_in_order(*input.tensor); });
  }

  void finish() const override {
    shared_->forget(index_);
    for (const TensorInput& input : shared_->inputs_) {
      finish_reading(*input.tensor);
    }
  }

 private:
  std::shared_ptr<const Computation> shared_;
  std::size_t index_;
  std::uint64_t length_;
  std::size_t width_;
  std::uint64_t unit_;  // the fewest elements that are computed at once
  std::uint64_t unit_bytes_;
};

Computation::Computation(std::vector<TensorInput> inputs, std::uint64_t count, std::uint64_t slab,
                         std::vector<std::uint64_t> slab_bytes)
    : inputs_(std::move(inputs)),
      count_(count),
      slab_(slab),
      slab_bytes_(std::move(slab_bytes)),
      block_(ceil_div(least_block, slab) * slab),
      batch_(ceil_div(batch_length, block_) * block_),
      waiting_(slab_bytes_.size() > 1 ? std::clamp<std::uint64_t>(count / batch_, 1, 61) : 0) {}

Computation::~Computation() {
  for (std::size_t part = 0; part < slab_bytes_.size(); ++part) {
    forget(part);
  }
}

void Computation::serve(const std::shared_ptr<const Computation>& computation, TensorInfo& tensor) {
  tensor.inputs = computation->inputs_;
  for (std::size_t i = 0; i < computation->slab_bytes_.size(); ++i) {
    if (computation->slab_bytes_[i] != 0) {
      tensor.parts[i].reader = std::make_shared<ComputedPart>(computation, i, tensor.parts[i]);
    }
  }
}

std::vector<Scratch> Computation::compute_beside(std::uint64_t first, std::size_t count,
                                                 std::size_t part, std::byte* out) const {
  std::vector<Scratch> buffers;
  std::vector<void*> parts;
  for (const std::uint64_t bytes : slab_bytes_) {
    const MutableByteSpan own =
        buffers.emplace_back(parts.size() == part ? 0 : ceil_div(count, slab_) * bytes).bytes();
    parts.push_back(parts.size() == part ? out : own.data());
  }
  compute(first, count, parts.data());
  return buffers;
}

void Computation::read_batch(std::size_t part, std::uint64_t first, MutableByteSpan out) const {
  const std::size_t count =
      std::min(ceil_div(out.size(), slab_bytes_[part]) * slab_, count_ - first);
  if (waiting_.empty()) {
    void* const only = out.data();
    compute(first, count, &only);
    return;
  }
  Waiting& waiting = waiting_[first / batch_ % waiting_.size()];
  const std::scoped_lock lock(waiting.mutex);
  if (const auto found = waiting.bytes.extract({part, first})) {
    std::ranges::copy(as_bytes(found.mapped()).first(out.size()), out.begin());
    waiting_bytes -= found.mapped().size();
    return;
  }
  const std::vector<Scratch> others = compute_beside(first, count, part, out.data());
  for (std::size_t other = 0; other < others.size(); ++other) {
    const ByteSpan bytes = others[other].bytes();
    if (!bytes.empty() && waiting_bytes + bytes.size() <= waiting_budget &&
        waiting.bytes.try_emplace({other, first}, as_text(bytes)).second) {
      waiting_bytes += bytes.size();
    }
  }
}

void Computation::forget(std::size_t part) const {
  for (Waiting& waiting : waiting_) {
    const std::scoped_lock lock(waiting.mutex);
    std::erase_if(waiting.bytes, [&](const auto& entry) {
      waiting_bytes -= entry.first.first == part ? entry.second.size() : 0;
      return entry.first.first == part;
    });
  }
}

void Computation::check_range(const Context& context, std::string tensor, std::string type) {
  range_ = std::make_unique<RangeCheck>(context, std::move(tensor), std::move(type),
                                        ceil_div(count_, block_));
}

void Computation::count_losses(
    std::uint64_t first, std::size_t count,
    const std::function<RangeCounts(std::size_t, std::size_t)>& count_block) const {
  for (std::size_t at = 0; at < count; at += block_) {
    range_->count((first + at) / block_, count_block(at, std::min(block_, count - at)));
  }
}

std::optional<Loss> Computation::range_loss(const Context& context, bool inspect_all) const {
  if (range_ && inspect_all) {
    const auto tolerance = range_->tolerate();
    for (std::uint64_t first = 0; first < count_; first += batch_) {
      check_cancelled(context);
      inspect(first, std::min(batch_, count_ - first));
    }
  }
  return range_ ? range_->loss() : std::nullopt;
}

std::vector<Loss> range_losses(const Context& context, const Catalog& catalog, bool inspect) {
  std::vector<std::vector<Loss>> found(catalog.tensors.size());
  const auto find = [&](std::size_t index) {
    std::vector<const Computation*> steps;  // the earliest first
    for_each_part_read(
        catalog.tensors[index], [&](const TensorInfo& /*tensor*/, const PartInfo& part) {
          const auto* computed = dynamic_cast<const ComputedPart*>(part.reader.get());
          if (computed != nullptr && std::ranges::count(steps, &computed->computation()) == 0) {
            steps.insert(steps.begin(), &computed->computation());
          }
        });
    // A step that reads one whose loss is not allowed would be refused.
    for (std::size_t i = 0;
         i < steps.size() && (found[index].empty() || is_allowed(context, "range")); ++i) {
      if (auto loss = steps[i]->range_loss(context, inspect)) {
        found[index].push_back(*std::move(loss));
      }
    }
  };
  // Unless it inspects, the output is in place, and it is too late to cancel.
  parallel_for(inspect ? context : Context{.threads = 1}, found.size(), find);
  auto losses = found | std::views::join;
  return {losses.begin(), losses.end()};
}

}  // namespace zt
