// The pipeline streams the side of a pair that is harder to read, and each piece is compared with
// the same range of the other.
#include "analysis/compare.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/context.hpp"
#include "base/part.hpp"
#include "compute/scratch.hpp"
#include "compute/values.hpp"
#include "pipeline/pass.hpp"

namespace zt {
namespace {

constexpr std::uint64_t nowhere = UINT64_MAX;
constexpr std::size_t step = 512U << 10;

bool reads_in_order(const PartInfo& part) { return part.reader && part.reader->sequential(); }
std::uint64_t granule_of(const PartInfo& part) { return part.reader ? part.reader->granule() : 0; }

void put_harder_first(PartPair& pair) {
  const auto difficulty = [](const PartInfo& part) {
    return std::pair(reads_in_order(part), granule_of(part));
  };
  if (difficulty(*pair.a.part) < difficulty(*pair.b.part)) {
    std::swap(pair.a, pair.b);
  }
}

class Comparison {
 public:
  Comparison(const Context& context, std::span<const PartPair> pairs)
      : context_(context), pairs_(pairs), firsts_(pairs.size()), compared_(pairs.size()) {
    for (auto& first : firsts_) {
      first = nowhere;
    }
  }

  // Of the pairs whose second side must be read in order, or of the others.
  void run(bool in_order) {
    std::vector<std::size_t> chosen;
    std::vector<StreamItem> items;
    std::vector<StreamItem> others;
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      if (reads_in_order(*pairs_[i].b.part) != in_order) {
        continue;
      }
      chosen.push_back(i);
      items.push_back(pairs_[i].a);
      others.push_back(pairs_[i].b);
    }
    if (items.empty()) {
      return;
    }
    StreamPlan plan{.task = "comparing", .checks = false, .also_read = others};
    (in_order ? plan.deliver : plan.work) = [&](const Piece& p) { compare(chosen[p.item], p); };
    stream(context_, items, plan);
  }

  std::optional<std::uint64_t> first_difference(std::size_t pair) const {
    const std::uint64_t offset = firsts_[pair];
    return offset == nowhere ? std::nullopt : std::optional(offset);
  }

 private:
  void compare(std::size_t pair, const Piece& piece) {
    const StreamItem& other = pairs_[pair].b;
    std::atomic<std::uint64_t>& first = firsts_[pair];
    for (std::size_t done = 0; done < piece.bytes.size() && piece.offset + done < first;
         done += step) {
      const ByteSpan ours = piece.bytes.subspan(done, std::min(step, piece.bytes.size() - done));
      const Scratch theirs(ours.size());
      read_part(*other.tensor, *other.part, piece.offset + done, theirs.bytes());
      if (std::memcmp(ours.data(), theirs.bytes().data(), ours.size()) != 0) {
        const auto at = std::ranges::mismatch(ours, theirs.bytes()).in1 - piece.bytes.begin();
        lower(first, piece.offset + static_cast<std::uint64_t>(at));
      }
    }
    // Pieces end in any order, so the last one need not be the last to end.
    if ((compared_[pair] += piece.bytes.size()) == other.part->length && other.part->reader) {
      other.part->reader->finish();
    }
  }

  static void lower(std::atomic<std::uint64_t>& first, std::uint64_t offset) {
    std::uint64_t known = first;
    while (offset < known && !first.compare_exchange_weak(known, offset)) {
    }
  }

  const Context& context_;
  std::span<const PartPair> pairs_;
  std::vector<std::atomic<std::uint64_t>> firsts_;
  std::vector<std::atomic<std::uint64_t>> compared_;  // bytes
};

struct Sums {
  double max = 0;
  double squares = 0;

  void add(const Sums& other) {
    max = std::max(max, other.max);
    squares += other.squares;
  }
};

double distance(double a, double b) {
  const double gap = std::abs(a - b);
  if (!std::isnan(gap)) {
    return gap;
  }
  const bool alike = a == b || (std::isnan(a) && std::isnan(b));
  return alike ? 0 : std::numeric_limits<double>::infinity();
}

Sums measure(std::span<const double> a, std::span<const double> b) {
  Sums sums;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double gap = distance(a[i], b[i]);
    sums.add({gap, gap * gap});
  }
  return sums;
}

template <class Number>
void read_stored(const TensorInfo& tensor, std::uint64_t first, std::span<double> out) {
  const Scratch stored(out.size() * sizeof(Number));
  read_part(tensor, tensor.parts.at(0), first * sizeof(Number), stored.bytes());
  const std::span numbers(reinterpret_cast<const Number*>(stored.bytes().data()), out.size());
  std::ranges::transform(numbers, out.begin(), [](Number x) { return static_cast<double>(x); });
}

// The dtypes whose differences an f32 would round away.
constexpr std::array wide_readers = {std::pair(DType::F64, &read_stored<double>),
                                     std::pair(DType::I32, &read_stored<std::int32_t>),
                                     std::pair(DType::U32, &read_stored<std::uint32_t>),
                                     std::pair(DType::I64, &read_stored<std::int64_t>),
                                     std::pair(DType::U64, &read_stored<std::uint64_t>)};

void read_doubles(const ValueReader& values, std::uint64_t first, std::span<double> out) {
  const TensorInfo& tensor = values.tensor();
  for (const auto& [dtype, read] : wide_readers) {
    if (tensor.layout == "dense" && tensor.parts[0].dtype == dtype &&
        tensor.parts[0].type.empty()) {
      read(tensor, first, out);
      return;
    }
  }
  const Scratch floats(out.size() * sizeof(float));
  values.read(first, floats.floats());
  std::ranges::copy(floats.floats(), out.begin());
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

std::vector<std::optional<std::uint64_t>> first_differences(const Context& context,
                                                            std::vector<PartPair> pairs) {
  std::ranges::for_each(pairs, put_harder_first);
  Comparison comparison(context, pairs);
  comparison.run(false);
  comparison.run(true);
  std::vector<std::optional<std::uint64_t>> offsets(pairs.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    offsets[i] = comparison.first_difference(i);
  }
  return offsets;
}

std::optional<ValueError> value_error(const Context& context_a, const TensorInfo& a,
                                      const Context& context_b, const TensorInfo& b) {
  const auto values_a = values_if_any(context_a, a);
  const auto values_b = values_if_any(context_b, b);
  if (!values_a || !values_b || elements_of(a) == 0) {
    return std::nullopt;
  }
  const ValueSlabs slabs(a);
  const std::uint64_t held =
      reading_bytes(a) + reading_bytes(b) + (3 * ValueSlabs::slab * sizeof(double));

  // Slabs are summed apart and then in order, so that the result does not depend on the threads.
  std::vector<Sums> sums(slabs.count());
  std::atomic<std::uint64_t> next = 0;
  const bool alone = reads_in_order(a) || reads_in_order(b) || sums.size() == 1;
  run_workers(alone ? 1 : affordable_workers(context_a, held), [&](unsigned /*worker*/) {
    std::vector<double> ours;
    std::vector<double> theirs;
    for (std::uint64_t slab = next++; slab < sums.size(); slab = next++) {
      check_cancelled(context_a);
      ours.resize(slabs.size(slab));
      theirs.resize(slabs.size(slab));
      read_doubles(*values_a, ValueSlabs::first(slab), ours);
      read_doubles(*values_b, ValueSlabs::first(slab), theirs);
      sums[slab] = measure(ours, theirs);
    }
  });
  finish_reading(a);
  finish_reading(b);
  Sums total;
  for (const Sums& slab : sums) {
    total.add(slab);
  }
  return ValueError{total.max, std::sqrt(total.squares / static_cast<double>(slabs.elements()))};
}

}  // namespace zt
