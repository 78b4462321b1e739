#include "compute/range_check.hpp"

#include "base/context.hpp"
#include "base/fail.hpp"

namespace zt {

std::optional<Loss> RangeCheck::loss() const {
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
  if (tolerating_ != 0 || (!last && is_allowed(context_, "range"))) {
    return;
  }
  if (const std::optional<Loss> lost = loss()) {
    require_allowed(context_, *lost);
    warn(context_, "lost " + lost->what);
  }
}

}  // namespace zt
