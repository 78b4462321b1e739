// The pipeline streams the side of a pair that is harder to read, and each piece is compared with
// the same range of the other.
#include "analysis/compare.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "compute/values.hpp"
#include "pipeline/pass.hpp"

namespace zt {
namespace {

constexpr std::uint64_t nowhere = UINT64_MAX;
constexpr std::size_t step = 512U << 10;

void put_harder_first(PartPair& pair) {
  const auto difficulty = [](const PartInfo& part) {
    return std::pair(is_sequential(part), granule_of(part));
  };
  if (difficulty(*pair.a.part) < difficulty(*pair.b.part)) {
    std::swap(pair.a, pair.b);
  }
}

// Lowers `first` to the offset at which the piece differs from `other`.
void compare_piece(const Piece& piece, const StreamItem& other, std::atomic<std::uint64_t>& first) {
  for (std::size_t done = 0; done < piece.bytes.size() && piece.offset + done < first;
       done += step) {
    const ByteSpan ours = piece.bytes.subspan(done, std::min(step, piece.bytes.size() - done));
    const Scratch theirs(ours.size());
    read_part(*other.tensor, *other.part, piece.offset + done, theirs.bytes());
    if (std::memcmp(ours.data(), theirs.bytes().data(), ours.size()) != 0) {
      const auto at = std::ranges::mismatch(ours, theirs.bytes()).in1 - piece.bytes.begin();
      const std::uint64_t offset = piece.offset + static_cast<std::uint64_t>(at);
      for (std::uint64_t known = first;
           offset < known && !first.compare_exchange_weak(known, offset);) {
      }
    }
  }
}

struct Sums {
  void add(const Sums& more) {
    *this = {std::max(max, more.max), squares + more.squares, squares_of_a + more.squares_of_a};
  }

  double max = 0;
  double squares = 0;
  double squares_of_a = 0;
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
    sums.add({gap, gap * gap, std::isfinite(a[i]) ? a[i] * a[i] : 0});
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
  const TensorInfo& tensor = values.tensor;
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

}  // namespace

std::vector<std::optional<std::uint64_t>> first_differences(const Context& context,
                                                            std::vector<PartPair> pairs) {
  std::ranges::for_each(pairs, put_harder_first);
  std::vector<std::atomic<std::uint64_t>> firsts(pairs.size());
  std::fill(firsts.begin(), firsts.end(), nowhere);
  std::vector<std::atomic<std::uint64_t>> compared(pairs.size());  // bytes
  // A second side that must be read in order needs its pieces delivered in order.
  for (const bool in_order : {false, true}) {
    std::vector<std::size_t> chosen;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      if (is_sequential(*pairs[i].b.part) == in_order) {
        chosen.push_back(i);
      }
    }
    const auto others = map_to_vector(chosen, [&](std::size_t i) { return pairs[i].b; });
    StreamPlan plan{.task = "comparing", .checks = false, .also_read = others};
    (in_order ? plan.deliver : plan.work) = [&](const Piece& piece) {
      const std::size_t pair = chosen[piece.item];
      const StreamItem& other = pairs[pair].b;
      compare_piece(piece, other, firsts[pair]);
      // Pieces end in any order, so the last one need not be the last to end.
      if (compared[pair].fetch_add(piece.bytes.size()) + piece.bytes.size() == other.part->length) {
        finish_part(*other.part);
      }
    };
    stream(context, map_to_vector(chosen, [&](std::size_t i) { return pairs[i].a; }), plan);
  }
  return map_to_vector(firsts, [](std::uint64_t at) { return at == nowhere ? Checked() : at; });
}

std::optional<ValueError> value_error(const Context& context_a, const TensorInfo& a,
                                      const Context& context_b, const TensorInfo& b) {
  std::unique_ptr<ValueReader> values_a;
  std::unique_ptr<ValueReader> values_b;
  catch_error(ErrorKind::Unsupported, [&] { values_a = open_values(context_a, a); });
  catch_error(ErrorKind::Unsupported, [&] { values_b = open_values(context_b, b); });
  const std::uint64_t count = elements_of(a);
  if (!values_a || !values_b || count == 0) {
    return std::nullopt;
  }
  const std::uint64_t held =
      reading_bytes(a) + reading_bytes(b) + (3 * slab_length * sizeof(double));

  // Slabs are summed apart and then in order, so that the result does not depend on the threads.
  std::vector<Sums> sums(ceil_div(count, slab_length));
  std::atomic<std::uint64_t> next = 0;
  const bool alone = reads_in_order(a) || reads_in_order(b) || sums.size() == 1;
  run_workers(alone ? 1 : affordable_workers(context_a, held), [&](unsigned /*worker*/) {
    std::vector<double> ours;
    std::vector<double> theirs;
    for (std::uint64_t slab = next++; slab < sums.size(); slab = next++) {
      check_cancelled(context_a);
      ours.resize(std::min(slab_length, count - (slab * slab_length)));
      theirs.resize(ours.size());
      read_doubles(*values_a, slab * slab_length, ours);
      read_doubles(*values_b, slab * slab_length, theirs);
      sums[slab] = measure(ours, theirs);
    }
  });
  finish_reading(a);
  finish_reading(b);
  Sums total;
  std::ranges::for_each(sums, std::bind_front(&Sums::add, &total));
  const auto rms = [&](double squares) { return std::sqrt(squares / static_cast<double>(count)); };
  return ValueError{total.max, rms(total.squares), rms(total.squares_of_a)};
}

}  // namespace zt
