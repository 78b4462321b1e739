// Workers take pieces in order. Each reads its own, waits for its turn only to hash it or to
// deliver it, and does the rest in parallel, so one huge part is as fast as many small ones.
#include "pipeline/stream.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/part.hpp"
#include "pipeline/pass.hpp"
#include "pipeline/sink.hpp"
#include "store/read_ahead.hpp"

namespace zt {
namespace {

// Visits the located parts that reading an item will ask for, as far as they are known, each with
// the range of its stored bytes that is read.
template <class Visit>
void for_each_source(const StreamItem& item, const Visit& visit) {
  if (item.part->location.store) {
    visit(*item.part, item.part->location);
    return;
  }
  for_each_input(*item.tensor, [&](const TensorInput& input) {
    const auto all = static_cast<double>(std::max<std::uint64_t>(elements_of(*input.tensor), 1));
    for (const PartInfo& source : input.tensor->parts) {
      const auto& [store, offset, length] = source.location;
      const auto bytes_of = [all, whole = static_cast<double>(length)](std::uint64_t elements) {
        return static_cast<std::uint64_t>(static_cast<double>(elements) / all * whole);
      };
      visit(source, {store, offset + bytes_of(input.first), bytes_of(input.count)});
    }
    return input.tensor->parts.empty() || !input.tensor->parts[0].location.store;
  });
}

// To tell its granule, an encoded part reads its trailer.
std::uint64_t bytes_per_worker(std::span<const StreamItem> items) {
  constexpr std::uint64_t usual_trailer = 4096;
  ReadAhead ahead;
  for (const StreamItem& item : items) {
    for_each_source(item, [&](const PartInfo& part, const Location& /*range*/) {
      const auto& [store, offset, length] = part.location;
      const std::uint64_t trailer = part.encoding.empty() ? 0 : std::min(length, usual_trailer);
      ahead.add({store, offset + length - trailer, trailer}, trailer);
    });
  }
  ahead.start();
  std::uint64_t largest = 0;
  for (const StreamItem& item : items) {
    largest = std::max(largest, Pass::bytes_at_once(item));
  }
  return largest;
}

// Lets numbered steps run one at a time, in order.
class Sequencer {
 public:
  // False if the work was abandoned.
  bool wait(std::uint64_t ticket) const {
    // Most waits are shorter than a sleep and a wake-up would be.
    for (int spins = 0; spins < 64 && now_ != ticket; ++spins) {
      std::this_thread::yield();
    }
    std::uint64_t now = now_;
    for (; now < ticket; now = now_) {
      now_.wait(now);
    }
    return now == ticket;
  }
  void advance() {
    ++now_;
    now_.notify_all();
  }
  void abandon() {
    now_ = UINT64_MAX / 2;
    now_.notify_all();
  }

 private:
  std::atomic<std::uint64_t> now_ = 0;
};

struct Running {
  Running(const Context& context, const StreamItem& item, const StreamPlan& plan)
      : pass(context, item, plan), unfinished(pass.piece_count()) {}

  Pass pass;
  Sequencer turn;
  std::atomic<std::uint64_t> unfinished;
};

// Some consecutive pieces of one item.
struct Claim {
  std::shared_ptr<Running> running;
  std::size_t item = 0;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::uint64_t ticket = 0;  // of the first, among the pieces of all items
};

class Streamer {
 public:
  Streamer(const Context& context, std::span<const StreamItem> items, const StreamPlan& plan)
      : context_(context), items_(items), plan_(plan), digests_(plan.digests ? items.size() : 0) {
    std::map<std::pair<const TensorInfo*, std::uint64_t>, std::size_t> leaders;
    for (const StreamItem& item : items) {
      const std::size_t index = order_.size();
      std::size_t leader = index;
      if (!plan.deliver && !item.tensor->inputs.empty()) {
        const TensorInput& input = item.tensor->inputs.front();
        leader = leaders.try_emplace({input.tensor.get(), input.first}, index).first->second;
      }
      order_.emplace_back(leader, index);
      total_ += item.part->length;
    }
    std::ranges::sort(order_);
  }

  std::vector<std::string> run() && {
    const unsigned affordable =
        affordable_workers(context_, bytes_per_worker(items_) + bytes_per_worker(plan_.also_read));
    ReadAhead ahead;
    for (const auto& [leader, item] : order_) {
      if (item == leader) {
        for_each_source(items_[item], [&](const PartInfo& part, const Location& range) {
          ahead.add(range, part.location.length);
        });
      }
    }
    ahead.start();
    // A worker must have enough to do to be worth its start.
    claims_.resize(std::min<std::uint64_t>(affordable, 1 + (total_ >> 16)));
    run_workers(static_cast<unsigned>(claims_.size()), [this](unsigned worker) { work(worker); });
    return std::move(digests_);
  }

 private:
  void work(unsigned worker) {
    try {
      std::vector<std::byte> buffer;
      while (claim(claims_[worker])) {
        for (std::uint64_t i = 0; i < claims_[worker].count; ++i) {
          if (stopped_ || !process(claims_[worker], i, worker, buffer)) {
            return;
          }
        }
      }
    } catch (...) {
      abandon();
      throw;
    }
  }

  // Of the parts that are open together, the one whose next piece ends first goes on. A sequential
  // or short part goes to one worker whole, so that others start on the next and do not wait.
  bool claim(Claim& out) {
    constexpr std::uint64_t longest_unshared = 2U << 20;
    const std::scoped_lock lock(mutex_);
    if (open_.empty()) {
      open_next();
    }
    if (stopped_ || open_.empty()) {
      return false;
    }
    const auto next = std::ranges::min_element(open_, {}, [&](const Claim& claim) {
      const auto length = static_cast<double>(items_[claim.item].part->length + 1);
      return static_cast<double>(claim.running->pass.piece_start(claim.first + 1)) / length;
    });
    const Pass& pass = next->running->pass;
    const StreamItem& item = items_[next->item];
    const bool is_short = item.part->length <= longest_unshared && item.tensor->inputs.empty();
    next->count = (pass.sequential() || is_short) && !plan_.deliver ? pass.piece_count() : 1;
    next->ticket = std::exchange(ticket_, ticket_ + next->count);
    out = *next;
    next->first += next->count;
    if (next->first == pass.piece_count()) {
      open_.erase(next);
    }
    return true;
  }

  // Parts that are computed from the same values advance together, so that one read feeds all.
  void open_next() {
    while (opened_ < order_.size() &&
           (open_.empty() || order_[opened_].first == order_[opened_ - 1].first)) {
      const std::size_t item = order_[opened_++].second;
      open_.push_back({std::make_shared<Running>(context_, items_[item], plan_), item});
    }
  }

  bool process(const Claim& claim, std::uint64_t step, unsigned worker,
               std::vector<std::byte>& buffer) {
    check_cancelled(context_);
    auto& [pass, turn, unfinished] = *claim.running;
    const std::uint64_t index = claim.first + step;
    const std::uint64_t offset = pass.piece_start(index);
    const std::uint64_t length = pass.piece_start(index + 1) - offset;
    buffer.resize(std::max<std::size_t>(buffer.size(), length));
    const MutableByteSpan bytes(buffer.data(), length);

    if (!pass.sequential()) {
      pass.read(offset, bytes);
    }
    if (pass.sequential() || pass.hashes()) {
      if (!turn.wait(index)) {
        return false;
      }
      if (pass.sequential()) {
        pass.read(offset, bytes);
      }
      pass.hash(bytes);
      turn.advance();
    }
    if (--unfinished == 0) {
      std::string digest = pass.finish();
      if (plan_.digests) {
        digests_[claim.item] = std::move(digest);
      }
    }
    const Piece piece{claim.item, offset, bytes, index + 1 == pass.piece_count(), worker};
    if (plan_.work) {
      plan_.work(piece);
    }
    if (plan_.deliver) {
      if (!delivery_.wait(claim.ticket + step)) {
        return false;
      }
      plan_.deliver(piece);
      delivery_.advance();
    }
    if (context_.progress) {
      report_progress(piece.bytes.size());
    }
    return true;
  }

  // A worker does not wait for another's report, unless it has the last bytes.
  void report_progress(std::uint64_t bytes) {
    const bool last = done_.fetch_add(bytes) + bytes == total_;
    const auto lock =
        last ? std::unique_lock(reporting_) : std::unique_lock(reporting_, std::try_to_lock);
    if (lock) {
      context_.progress({plan_.task, done_, total_});
    }
  }

  void abandon() {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    delivery_.abandon();
    for (const Claim& claim : claims_) {
      if (claim.running) {
        claim.running->turn.abandon();
      }
    }
  }

  const Context& context_;
  std::span<const StreamItem> items_;
  const StreamPlan& plan_;
  std::uint64_t total_ = 0;
  std::atomic<std::uint64_t> done_ = 0;
  std::mutex reporting_;
  std::vector<std::string> digests_;
  Sequencer delivery_;
  std::atomic<bool> stopped_ = false;
  std::vector<std::pair<std::size_t, std::size_t>> order_;  // a group's leader, and an item of it
  std::mutex mutex_;                                        // for those below
  std::size_t opened_ = 0;
  std::vector<Claim> open_;
  std::uint64_t ticket_ = 0;
  std::vector<Claim> claims_;  // each worker's
};

// For computed parts that advance together: so short that what one has read is still in a cache
// when the others come for it. 0 for any other part.
std::uint64_t piece_in_step(const StreamItem& item) {
  const std::uint64_t granule = item.tensor->inputs.empty() ? 0 : granule_of(*item.part);
  const std::uint64_t pieces = (elements_of(*item.tensor) >> 17) + 1;
  return granule == 0 ? 0 : ((item.part->length / pieces / granule) + 1) * granule;
}

// A computed tensor reads its inputs out of order, so those are checked in a pass of their own.
void check_inputs(const Context& context, std::span<const StreamItem> items) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  std::unordered_set<const TensorInfo*> seen;
  std::vector<StreamItem> inputs;
  for (const StreamItem& item : items) {
    for_each_input(*item.tensor, [&](const TensorInput& input) {
      if (!seen.insert(input.tensor.get()).second) {
        return false;
      }
      check_layout_data(vocabulary, *input.tensor);
      for (const PartInfo& part : input.tensor->parts) {
        if (digest_algorithm(part.digest) || value_rule(vocabulary, *input.tensor, part).check) {
          inputs.push_back({input.tensor.get(), &part});
        }
      }
      return true;
    });
  }
  if (!inputs.empty()) {
    Streamer(context, inputs, {.task = "checking"}).run();
  }
}

}  // namespace

std::vector<std::string> stream(const Context& context, std::span<const StreamItem> items,
                                const StreamPlan& plan) {
  if (plan.checks) {
    check_inputs(context, items);
  }
  return Streamer(context, items, plan).run();
}

void copy_parts(const Context& context, std::span<const Placement> placements, bool shared) {
  const bool in_order = std::ranges::any_of(
      placements, [](const Placement& p) { return p.file != nullptr && p.file->in_order(); });
  std::vector<StreamItem> items;
  std::vector<std::vector<const Placement*>> targets;  // of each item
  std::map<std::tuple<const void*, const void*, std::uint64_t, std::uint64_t, std::string_view>,
           std::size_t>
      known;
  for (const Placement& placement : placements) {
    const PartInfo& part = *placement.item.part;
    const std::tuple key(part.reader.get(), part.location.store.get(), part.location.offset,
                         part.length, std::string_view(part.digest));
    const std::size_t item =
        shared && !in_order ? known.try_emplace(key, items.size()).first->second : items.size();
    if (item == items.size()) {
      items.push_back({placement.item.tensor, &part, shared ? piece_in_step(placement.item) : 0,
                       placement.offset});
      targets.emplace_back();
    }
    targets[item].push_back(&placement);
  }
  StreamPlan plan{.task = "writing",
                  .digests = std::ranges::any_of(placements, &Placement::digest)};
  (in_order ? plan.deliver : plan.work) = [&](const Piece& piece) {
    for (const Placement* placement : targets[piece.item]) {
      if (placement->file != nullptr && !piece.bytes.empty()) {
        placement->file->write(placement->offset + piece.offset, piece.bytes);
      }
    }
  };
  const std::vector<std::string> digests = stream(context, items, plan);
  for (std::size_t item = 0; item < digests.size(); ++item) {
    for (const Placement* placement : targets[item]) {
      if (placement->digest != nullptr) {
        *placement->digest = digests[item];
      }
    }
  }
}

}  // namespace zt
