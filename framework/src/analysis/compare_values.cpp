#include <atomic>
#include <cmath>
#include <limits>

#include "analysis/compare.hpp"
#include "analysis/value_slabs.hpp"
#include "base/context.hpp"

namespace zt {
namespace {

struct Sums {
  double max = 0;
  double squares = 0;

  void add(const Sums& other) {
    max = std::max(max, other.max);
    squares += other.squares;
  }
};

double distance(float a, float b) {
  const double gap = std::abs(static_cast<double>(a) - b);
  if (!std::isnan(gap)) {
    return gap;
  }
  const bool alike = a == b || (std::isnan(a) && std::isnan(b));
  return alike ? 0 : std::numeric_limits<double>::infinity();
}

Sums measure(std::span<const float> a, std::span<const float> b) {
  Sums sums;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double gap = distance(a[i], b[i]);
    sums.add({gap, gap * gap});
  }
  return sums;
}

std::unique_ptr<ValueReader> values_if_any(const Context& context, const TensorInfo& tensor) {
  try {
    return open_values(context, tensor);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      throw;
    }
    return nullptr;
  }
}

}  // namespace

std::optional<ValueError> value_error(const Context& context_a, const TensorInfo& a,
                                      const Context& context_b, const TensorInfo& b) {
  const auto values_a = values_if_any(context_a, a);
  const auto values_b = values_if_any(context_b, b);
  if (!values_a || !values_b || elements_of(a) == 0) {
    return std::nullopt;
  }
  const ValueSlabs slabs(values_a->batch() > values_b->batch() ? *values_a : *values_b);

  // Slabs are summed apart and then in order, so that the result does not depend on the threads.
  std::vector<Sums> sums(slabs.count());
  std::atomic<std::uint64_t> next = 0;
  const bool alone = values_a->sequential() || values_b->sequential() || sums.size() == 1;
  run_workers(alone ? 1 : thread_count(context_a), [&](unsigned /*worker*/) {
    std::vector<float> ours;
    std::vector<float> theirs;
    for (std::uint64_t slab = next++; slab < sums.size(); slab = next++) {
      check_cancelled(context_a);
      slabs.read(*values_a, slab, ours);
      slabs.read(*values_b, slab, theirs);
      sums[slab] = measure(ours, theirs);
    }
  });
  values_a->finish();
  values_b->finish();
  Sums total;
  for (const Sums& slab : sums) {
    total.add(slab);
  }
  return ValueError{total.max, std::sqrt(total.squares / static_cast<double>(slabs.elements()))};
}

}  // namespace zt
