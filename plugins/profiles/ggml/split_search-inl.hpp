// The search of iq1. It sorts a group, and tries every way to split it into the three levels, with
// each shift of them.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_SPLIT_SEARCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_SPLIT_SEARCH_INL
#undef ZT_GGML_SPLIT_SEARCH_INL
#else
#define ZT_GGML_SPLIT_SEARCH_INL
#endif

#include <cfloat>

#include "ggml/arithmetic-inl.hpp"
#include "ggml/grid_blocks.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {

// What a level stands for.
constexpr float shifted(std::size_t level, bool down) {
  return static_cast<float>(level) - 1 + (down ? -iq1_shift : iq1_shift);
}

// A group in ascending order. Equal values keep their order, as in glibc's qsort.
template <std::size_t Group>
struct Sorted {
  std::array<Ints, Group> ranks;  // Where each element went.
  std::array<Floats, Group> x;
  std::array<Floats, Group> weights;
  std::array<Mask, Group> from_first_half;

  HWY_INLINE Sorted(const Floats* unsorted, const Floats* unsorted_weights) {
    for (std::size_t i = 0; i < Group; ++i) {
      Ints rank = ints(0);
      for (std::size_t j = 0; j < i; ++j) {
        rank = select(unsorted[j] <= unsorted[i], rank + ints(1), rank);
      }
      for (std::size_t j = i + 1; j < Group; ++j) {
        rank = select(unsorted[j] < unsorted[i], rank + ints(1), rank);
      }
      ranks[i] = rank;
    }
    for (std::size_t place = 0; place < Group; ++place) {
      Floats value = floats(0);
      Floats weight = floats(0);
      Ints source = ints(0);
      for (std::size_t i = 0; i < Group; ++i) {
        const Mask here = hn::RebindMask(df, ranks[i] == ints(static_cast<int>(place)));
        value = select(here, unsorted[i], value);
        weight = select(here, unsorted_weights[i], weight);
        source = select(here, ints(static_cast<int>(i)), source);
      }
      x[place] = value;
      weights[place] = weight;
      from_first_half[place] = hn::RebindMask(df, source < ints(Group / 2));
    }
  }
};

// The best split so far. Level 1 has the places from `low` to before `high`. The shifts are two
// bits, set for down: the upper for the first half of the group, the lower for the second.
class Split {
 public:
  static constexpr std::size_t both_down = 3;

  HWY_INLINE Split() : best_{floats(0), floats(-FLT_MAX)}, choice_(ints(-1)) {}

  HWY_INLINE void offer(const Moments& fit, std::size_t low, std::size_t high, std::size_t shifts) {
    choice_ =
        select(best_.offer(fit), ints(static_cast<int>(low << 16 | high << 8 | shifts)), choice_);
  }

  [[nodiscard]] HWY_INLINE Mask missing() const { return hn::RebindMask(df, choice_ < ints(0)); }

  // These three mirror a fit whose scale is negative.
  [[nodiscard]] HWY_INLINE Floats scale() const { return hn::Abs(best_.scale); }

  [[nodiscard]] HWY_INLINE Ints shifts() const {
    return select(best_.scale < floats(0), hn::Not(choice_), choice_) & ints(both_down);
  }

  [[nodiscard]] HWY_INLINE Floats level(Ints rank) const {
    const Mask below_low = hn::RebindMask(df, rank < hn::ShiftRight<16>(choice_));
    const Mask below_high = hn::RebindMask(df, rank < (hn::ShiftRight<8>(choice_) & ints(0xFF)));
    const Floats level = select(below_low, floats(0), select(below_high, floats(1), floats(2)));
    return select(best_.scale < floats(0), floats(2) - level, level);
  }

 private:
  BestFit best_;
  Ints choice_;
};

// iq1_s shifts a whole group one way, and takes its sums as differences of running totals.
HWY_INLINE Split best_split(const Sorted<Iq1S::group>& sorted) {
  constexpr std::size_t count = Iq1S::group;
  std::array<Moments, count + 1> totals;
  totals[0] = {floats(0), floats(0)};
  for (std::size_t i = 0; i < count; ++i) {
    totals[i + 1] = totals[i] + Moments{sorted.weights[i] * sorted.x[i], sorted.weights[i]};
  }
  const auto at = [](const Moments& total, float value) HWY_ATTR {
    return Moments{total.cross * floats(value), total.square * floats(value) * floats(value)};
  };
  Split split;
  for (std::size_t low = 0; low <= count; ++low) {
    for (std::size_t high = low; high <= count; ++high) {
      const Moments middle = totals[high] - totals[low];
      const Moments upper = totals[count] - totals[high];
      HWY_UNROLL(2)
      for (std::size_t k = 0; k < 2; ++k) {
        const bool down = k == 1;
        const Moments fit = at(totals[low], shifted(0, down)) + at(middle, shifted(1, down)) +
                            at(upper, shifted(2, down));
        split.offer(fit, low, high, down ? Split::both_down : 0);
      }
    }
  }
  return split;
}

// The sums of iq1_m, for each of its four shifts.
struct ShiftedMoments {
  std::array<Moments, 4> by_shifts;

  HWY_INLINE void add(const ShiftedMoments& other) {
    HWY_UNROLL(4)
    for (std::size_t k = 0; k < 4; ++k) {
      by_shifts[k] = by_shifts[k] + other.by_shifts[k];
    }
  }
};

// iq1_m adds up each split in sorted order, so splits share only the start of their sums.
HWY_INLINE Split best_split(const Sorted<Iq1M::group>& sorted) {
  constexpr std::size_t count = Iq1M::group;
  std::array<std::array<ShiftedMoments, count>, 3> shares;
  for (std::size_t level = 0; level < 3; ++level) {
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t k = 0; k < 4; ++k) {
        const Floats value = select(sorted.from_first_half[i], floats(shifted(level, k >= 2)),
                                    floats(shifted(level, k % 2 == 1)));
        const Moments added = share_level_first(sorted.x[i], sorted.weights[i], value);
        shares[level][i].by_shifts[k].cross = added.cross;
        shares[level][i].by_shifts[k].square = added.square;
      }
    }
  }
  const Moments none{floats(0), floats(0)};
  Split split;
  ShiftedMoments to_low{{none, none, none, none}};
  for (std::size_t low = 0; low <= count; ++low) {
    ShiftedMoments to_high = to_low;
    for (std::size_t high = low; high <= count; ++high) {
      ShiftedMoments all = to_high;
      for (std::size_t i = high; i < count; ++i) {
        all.add(shares[2][i]);
      }
      HWY_UNROLL(4)
      for (std::size_t k = 0; k < 4; ++k) {
        split.offer(all.by_shifts[k], low, high, k);
      }
      if (high < count) {
        to_high.add(shares[1][high]);
      }
    }
    if (low < count) {
      to_low.add(shares[0][low]);
    }
  }
  return split;
}

}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
