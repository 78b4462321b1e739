// The pipeline streams the side of a pair that is harder to read, and each piece is compared with
// the same range of the other.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "analysis/compare.hpp"
#include "base/context.hpp"
#include "base/part.hpp"
#include "vocab/scratch.hpp"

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

}  // namespace zt
