#include "compute/range_check.hpp"

#include "base/context.hpp"
#include "base/fail.hpp"

namespace zt {

std::optional<Loss> RangeCheck::describe() const {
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

void RangeCheck::count(std::uint64_t block, const RangeCounts& counts) const {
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
  if (inspecting_ || (!last && is_allowed(context_, "range"))) {
    return;
  }
  if (const std::optional<Loss> loss = describe()) {
    require_allowed(context_, *loss);
    warn(context_, "lost " + loss->what);
  }
}

std::optional<Loss> RangeCheck::loss(bool inspect) const {
  std::unique_lock lock(mutex_);
  if (inspect && unseen_ != 0) {
    inspecting_ = true;
    const std::shared_ptr<void> done(nullptr, [&](void*) {
      lock.lock();
      inspecting_ = false;
    });
    lock.unlock();
    count_all();
  }
  return describe();
}

std::vector<Loss> range_losses(const Context& context, const Catalog& catalog, bool inspect) {
  std::vector<std::vector<Loss>> found(catalog.tensors.size());
  Context workers = context;
  workers.cancelled = inspect ? context.cancelled : nullptr;  // else the output is in place
  parallel_for(workers, found.size(), [&](std::size_t index) {
    std::vector<const RangeCheck*> checks;
    for (const TensorInfo* step = &catalog.tensors[index]; step != nullptr;
         step = step->derived_from.get()) {
      for (const PartInfo& part : step->parts) {
        if (const auto* check = dynamic_cast<const RangeCheck*>(part.reader.get())) {
          checks.insert(checks.begin(), check);
        }
      }
    }
    for (const RangeCheck* check : checks) {
      if (auto loss = check->loss(inspect)) {
        found[index].push_back(*std::move(loss));
        if (!is_allowed(context, "range")) {
          break;  // the next step would read this one, and be refused
        }
      }
    }
  });
  std::vector<Loss> losses;
  for (const std::vector<Loss>& some : found) {
    losses.insert(losses.end(), some.begin(), some.end());
  }
  return losses;
}

}  // namespace zt
