#include "compute/computation.hpp"

#include <map>
#include <ranges>

#include "base/context.hpp"
#include "base/part.hpp"
#include "base/text.hpp"

namespace zt {
namespace {

constexpr std::uint64_t least_block = 4096;
// For the bytes that wait in the whole process. What finds no room is computed again.
constexpr std::uint64_t waiting_budget = 24U << 20;
std::atomic<std::uint64_t> waiting_bytes = 0;

std::uint64_t block_length(const Computation& computation) {
  return ceil_div(least_block, computation.slab) * computation.slab;
}

}  // namespace

// Counts each block of one tensor once, however often and in whatever order it is read, from any
// thread.
class RangeCheck {
 public:
  RangeCheck(Context context, std::string tensor, const Computation& computation)
      : context_(std::move(context)),
        tensor_(std::move(tensor)),
        type_(computation.rounds_to),
        block_(block_length(computation)),
        unseen_(ceil_div(computation.count, block_)) {}

  std::uint64_t block() const { return block_; }

  // Refuses a loss that is not allowed as soon as it is certain. Warns of one that is.
  void count(std::uint64_t block, const RangeCounts& counts, bool inspecting) {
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
    if (inspecting || (!last && is_allowed(context_, "range"))) {
      return;
    }
    if (const std::optional<Loss> lost = loss()) {
      require_allowed(context_, *lost);
      warn(context_, "lost " + lost->what);
    }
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
  std::uint64_t block_;
  std::recursive_mutex mutex_;
  std::vector<bool> seen_;  // grows with the blocks, and is freed after the last
  std::uint64_t unseen_;
  RangeCounts total_;
};

namespace {

// What the parts of one tensor share.
class ComputedTensor : public Computation {
 public:
  ComputedTensor(const Context& context, const std::string& name, Computation computation)
      : Computation(std::move(computation)),
        batch(ceil_div(batch_length, block_length(*this)) * block_length(*this)),
        unit(slab_bytes.size() > 1 ? batch : block_length(*this)),
        range_(rounds_to.empty() ? nullptr : std::make_unique<RangeCheck>(context, name, *this)),
        waiting_(slab_bytes.size() > 1 ? std::clamp<std::uint64_t>(count / batch, 1, 61) : 0) {}
  ~ComputedTensor() {
    for (std::size_t part = 0; part < slab_bytes.size(); ++part) {
      forget(part);
    }
  }

  // At most one batch, from the start of a unit.
  void read(std::size_t part, std::uint64_t first, MutableByteSpan out) const {
    const std::size_t size = std::min(ceil_div(out.size(), slab_bytes[part]) * slab, count - first);
    if (waiting_.empty()) {
      void* const only = out.data();
      compute({first, size, range_.get()}, &only);
      return;
    }
    Waiting& waiting = waiting_[first / batch % waiting_.size()];
    const std::scoped_lock lock(waiting.mutex);
    if (const auto found = waiting.bytes.extract({part, first})) {
      std::ranges::copy(as_bytes(found.mapped()).first(out.size()), out.begin());
      waiting_bytes -= found.mapped().size();
      return;
    }
    const auto others = compute_beside({first, size, range_.get()}, part, out.data());
    for (std::size_t other = 0; other < others.size(); ++other) {
      const ByteSpan bytes = others[other].bytes();
      if (!bytes.empty() && waiting_bytes + bytes.size() <= waiting_budget &&
          waiting.bytes.try_emplace({other, first}, as_text(bytes)).second) {
        waiting_bytes += bytes.size();
      }
    }
  }

  void forget(std::size_t part) const {
    for (Waiting& waiting : waiting_) {
      const std::scoped_lock lock(waiting.mutex);
      std::erase_if(waiting.bytes, [&](const auto& entry) {
        waiting_bytes -= entry.first.first == part ? entry.second.size() : 0;
        return entry.first.first == part;
      });
    }
  }

  std::optional<Loss> range_loss(const Context& context, bool inspect_all) const {
    for (std::uint64_t first = 0; range_ && inspect_all && first < count; first += batch) {
      check_cancelled(context);
      const Batch some{first, std::min(batch, count - first), range_.get(), true};
      if (inspect) {
        inspect(some);
      } else {
        compute_beside(some, SIZE_MAX, nullptr);
      }
    }
    return range_ ? range_->loss() : std::nullopt;
  }

  const std::uint64_t batch;  // a whole number of blocks
  const std::uint64_t unit;   // the fewest elements that are computed at once

 private:
  // What was computed for one part's sake, until the other parts' readers come for it.
  struct Waiting {
    std::mutex mutex;
    std::map<std::pair<std::size_t, std::uint64_t>, std::string> bytes;  // by part and element
  };

  // Computes into buffers of its own, but for `part`, which goes to `out`.
  std::vector<Scratch> compute_beside(const Batch& some, std::size_t part, std::byte* out) const {
    std::vector<Scratch> buffers;
    std::vector<void*> parts;
    for (const std::uint64_t bytes : slab_bytes) {
      const MutableByteSpan own =
          buffers.emplace_back(parts.size() == part ? 0 : ceil_div(some.count, slab) * bytes)
              .bytes();
      parts.push_back(parts.size() == part ? out : own.data());
    }
    compute(some, parts.data());
    return buffers;
  }

  std::unique_ptr<RangeCheck> range_;
  mutable std::vector<Waiting> waiting_;  // a batch has one of these; none for a tensor of one part
};

class ComputedPart final : public Reader {
 public:
  ComputedPart(std::shared_ptr<const ComputedTensor> shared, std::size_t index,
               const PartInfo& part)
      : shared_(std::move(shared)),
        index_(index),
        length_(part.length),
        width_(width(part.dtype)),
        unit_bytes_(shared_->unit / shared_->slab * shared_->slab_bytes[index]) {}

  const ComputedTensor& tensor() const { return *shared_; }

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    const Grid grid{length_, unit_bytes_, shared_->batch / shared_->unit * unit_bytes_};
    cut_into_blocks(grid, offset, out, [&](std::uint64_t at, MutableByteSpan bytes) {
      const std::uint64_t first = at / unit_bytes_ * shared_->unit;
      if (reinterpret_cast<std::uintptr_t>(bytes.data()) % width_ == 0) {
        shared_->read(index_, first, bytes);
      } else {
        const Scratch aligned(bytes.size());
        shared_->read(index_, first, aligned.bytes());
        std::ranges::copy(aligned.bytes(), bytes.begin());
      }
    });
  }

  // A worker then has a granule of the first input to itself, unless that makes too large a piece.
  std::uint64_t granule() const override {
    constexpr std::uint64_t largest = 4U << 20;
    double share = 0;
    if (!shared_->inputs.empty()) {
      for (const PartInfo& part : shared_->inputs[0].tensor->parts) {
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
        shared_->inputs, [](const TensorInput& input) { return reads_in_order(*input.tensor); });
  }

  void finish() const override {
    shared_->forget(index_);
    for (const TensorInput& input : shared_->inputs) {
      finish_reading(*input.tensor);
    }
  }

 private:
  std::shared_ptr<const ComputedTensor> shared_;
  std::size_t index_;
  std::uint64_t length_;
  std::size_t width_;
  std::uint64_t unit_bytes_;
};

}  // namespace

void Batch::count_losses(
    const std::function<RangeCounts(std::size_t, std::size_t)>& count_block) const {
  const std::uint64_t block = range->block();
  for (std::size_t at = 0; at < count; at += block) {
    range->count((first + at) / block, count_block(at, std::min(block, count - at)), inspecting);
  }
}

void serve(const Context& context, Computation computation, TensorInfo& tensor) {
  const auto shared =
      std::make_shared<ComputedTensor>(context, tensor.name, std::move(computation));
  tensor.inputs = shared->inputs;
  for (std::size_t i = 0; i < shared->slab_bytes.size(); ++i) {
    if (shared->slab_bytes[i] != 0) {
      tensor.parts[i].reader = std::make_shared<ComputedPart>(shared, i, tensor.parts[i]);
    }
  }
}

std::vector<Loss> range_losses(const Context& context, const Catalog& catalog, bool inspect) {
  std::vector<std::vector<Loss>> found(catalog.tensors.size());
  const auto find = [&](std::size_t index) {
    std::vector<const ComputedTensor*> steps;  // the earliest first
    for_each_part_read(
        catalog.tensors[index], [&](const TensorInfo& /*tensor*/, const PartInfo& part) {
          const auto* computed = dynamic_cast<const ComputedPart*>(part.reader.get());
          if (computed != nullptr && std::ranges::count(steps, &computed->tensor()) == 0) {
            steps.insert(steps.begin(), &computed->tensor());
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
