#include "transform/overflow.hpp"

#include "base/context.hpp"
#include "base/fail.hpp"

namespace zt {

void OverflowCount::add(std::uint64_t block, std::uint64_t overflows) {
  const std::scoped_lock lock(mutex_);
  if (unseen_ == 0 || (block < seen_.size() && seen_[block])) {
    return;
  }
  seen_.resize(std::max<std::size_t>(seen_.size(), block + 1));
  seen_[block] = true;
  total_ += overflows;
  if (--unseen_ != 0) {
    return;
  }
  seen_ = std::vector<bool>();
  if (total_ != 0) {
    warn(context_,
         fmt::format("tensor '{}': {} finite value{} overflowed {} and became infinity or "
                     "NaN; a type with a wider range would keep them",
                     tensor_, total_, total_ == 1 ? "" : "s", type_));
  }
}

}  // namespace zt
