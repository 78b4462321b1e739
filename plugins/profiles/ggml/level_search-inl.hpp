// Two searches for x = scale * level in a group, by weighted least squares. With a `zero`, the
// levels run from -zero to zero - 1.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_LEVEL_SEARCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_LEVEL_SEARCH_INL
#undef ZT_GGML_LEVEL_SEARCH_INL
#else
#define ZT_GGML_LEVEL_SEARCH_INL
#endif

#include <functional>
#include <numeric>

#include "ggml/arithmetic-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {

HWY_INLINE Floats level_of(Floats v, int zero) { return nearest_level(v, -zero, zero - 1); }

struct GroupFit {
  Floats scale;
  Mask skipped;  // Too small to be searched. Its scale and its codes are 0.
};

HWY_INLINE Ints code_of(const GroupFit& fit, Floats level, int zero) {
  return select(fit.skipped, ints(0), nearest(level) + ints(zero));
}

template <std::size_t Group>
HWY_INLINE Moments measure(const Floats* x, const Floats* weights, const Floats* weighted_x,
                           int zero, Floats gain) {
  Moments sum{floats(0), floats(0)};
  HWY_UNROLL(16)
  for (std::size_t i = 0; i < Group; ++i) {
    const Floats level = level_of(gain * x[i], zero);
    sum = sum + Moments{weighted_x[i] * level, weights[i] * level * level};
  }
  return sum;
}

// Tries 19 gains, which take the extreme value to about the lowest level.
template <std::size_t Group>
HWY_NOINLINE void search_gains(const Floats* x, const Floats* weights, int zero, GroupFit& fit,
                               Floats* levels) {
  std::array<Floats, Group> weighted_x;
  for (std::size_t i = 0; i < Group; ++i) {
    weighted_x[i] = weights[i] * x[i];
  }
  const Floats peak = extreme(x, Group);
  const auto reach = static_cast<float>(zero);
  Floats best_gain = floats(-reach) / peak;
  const Moments first = measure<Group>(x, weights, weighted_x.data(), zero, best_gain);
  const Floats scale = hn::IfThenZeroElse(first.square == floats(0), first.cross / first.square);
  BestFit best{scale, scale * first.cross};
  for (int step = -9; step <= 9; ++step) {
    if (step != 0) {
      const Floats gain = floats(-(reach + 0.1F * static_cast<float>(step))) / peak;
      const Mask better = best.offer(measure<Group>(x, weights, weighted_x.data(), zero, gain));
      best_gain = select(better, gain, best_gain);
    }
  }
  fit.skipped = hn::Abs(peak) < floats(negligible);
  fit.scale = hn::IfThenZeroElse(fit.skipped, best.scale);
  for (std::size_t i = 0; i < Group; ++i) {
    levels[i] = level_of(best_gain * x[i], zero);
  }
}

// An element under search. Most turns move nothing, so its share of the fit is kept. It is
// filled by field, since GCC copies a whole one very slowly.
struct Element {
  Floats x;
  Floats level;
  Moments share;
};

// By place in the group, then by group.
using Elements = std::array<std::array<Element, Q3K::groups>, Q3K::group>;

// Says if any lane would move, were the element given the level that suits it best.
HWY_INLINE bool propose(const Element& element, const Moments& fit, Floats& level) {
  const Moments rest = fit - element.share;
  level = level_of(element.x * rest.square / rest.cross, Q3K::zero);
  return !hn::AllFalse(df, hn::AndNot(level == element.level, rest.cross > floats(0)));
}

// Takes the proposed level in the lanes where it improves the fit, and says if there was one.
HWY_INLINE bool accept(Floats level, Element& element, Moments& fit) {
  const Moments rest = fit - element.share;
  const Moments added = share(element.x, element.x * element.x, level);
  const Moments moved = rest + added;
  const Mask differs = hn::AndNot(level == element.level, rest.cross > floats(0));
  const Mask gains = moved.cross * moved.cross * fit.square > fit.cross * fit.cross * moved.square;
  const Mask better = hn::And(hn::And(differs, moved.square > floats(0)), gains);
  element.level = select(better, level, element.level);
  element.share.cross = select(better, added.cross, element.share.cross);
  element.share.square = select(better, added.square, element.share.square);
  fit = {select(better, moved.cross, fit.cross), select(better, moved.square, fit.square)};
  return !hn::AllFalse(df, better);
}

// q3_k sweeps over each group up to five times, moving one level at a time. A group stays open
// until each element has had a turn since its last move.
//
// A sweep is one long chain of dependent operations, so the open groups advance together. Sets of
// groups are bit masks, which cost no branch to build.
HWY_INLINE void descend(Elements& elements, Moments* fits) {
  std::array<Floats, Q3K::groups> proposals;
  std::array<std::uint16_t, Q3K::group> moved_at{};
  moved_at.fill(0xFFFF);
  unsigned open = 0xFFFF;
  for (std::size_t turn = 0; turn < 5 * Q3K::group && open != 0; ++turn) {
    const std::size_t i = turn % Q3K::group;
    unsigned proposed = 0;
    for (unsigned rest = open; rest != 0; rest &= rest - 1) {
      const std::size_t g = hwy::Num0BitsBelowLS1Bit_Nonzero32(rest);
      proposed |= unsigned{propose(elements[i][g], fits[g], proposals[g])} << g;
    }
    unsigned moved = 0;
    for (unsigned rest = proposed; rest != 0; rest &= rest - 1) {
      const std::size_t g = hwy::Num0BitsBelowLS1Bit_Nonzero32(rest);
      moved |= unsigned{accept(proposals[g], elements[i][g], fits[g])} << g;
    }
    // Judged on the 16 turns before this one, so that the next need not wait for `moved`.
    open &= std::accumulate(moved_at.begin(), moved_at.end(), 0U, std::bit_or());
    moved_at[i] = static_cast<std::uint16_t>(moved);
  }
}

// The search of a whole block of q3_k without importance, where the weights are x^2.
HWY_INLINE void search_levels(const Floats* x, GroupFit* fits, Floats* levels) {
  std::array<Moments, Q3K::groups> sums;
  std::array<Floats, Q3K::groups> gains;
  Elements elements;
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    const Floats peak = extreme(x + g * Q3K::group, Q3K::group);
    fits[g].skipped = hn::Abs(peak) < floats(negligible);
    gains[g] = floats(-Q3K::zero) / peak;
  }
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    Moments sum{floats(0), floats(0)};
    for (std::size_t i = 0; i < Q3K::group; ++i) {
      Element& element = elements[i][g];
      element.x = x[g * Q3K::group + i];
      element.level = level_of(gains[g] * element.x, Q3K::zero);
      const Moments added = share(element.x, element.x * element.x, element.level);
      element.share.cross = added.cross;
      element.share.square = added.square;
      sum = sum + added;
    }
    sums[g] = sum;
  }
  descend(elements, sums.data());
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    for (std::size_t i = 0; i < Q3K::group; ++i) {
      levels[g * Q3K::group + i] = elements[i][g].level;
    }
    const Mask fitted = hn::AndNot(fits[g].skipped, sums[g].square > floats(0));
    fits[g].scale = hn::IfThenElseZero(fitted, sums[g].cross / sums[g].square);
  }
}

}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
