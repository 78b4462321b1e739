// Encoders for q3_k and q6_k. Each group gets a scale, x = scale * level, by least squares weighted
// with x^2; the scales are quantized in turn; then the codes are chosen against those.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_symmetric.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include <functional>
#include <numeric>

#include "ggml/arithmetic-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

template <class B>
HWY_INLINE Floats level_of(Floats v) {
  return nearest_level(v, -B::zero, B::zero - 1);
}

// What one element adds to a fit.
HWY_INLINE Moments share(Floats x, Floats level) {
  const Floats weight = x * x;
  return {weight * x * level, weight * level * level};
}

HWY_INLINE Moments operator+(const Moments& a, const Moments& b) {
  return {a.cross + b.cross, a.square + b.square};
}

HWY_INLINE Moments operator-(const Moments& a, const Moments& b) {
  return {a.cross - b.cross, a.square - b.square};
}

template <class B>
HWY_INLINE Moments measure(const Floats* x, Floats gain) {
  Moments sum{floats(0), floats(0)};
  HWY_UNROLL(16)
  for (std::size_t i = 0; i < B::group; ++i) {
    sum = sum + share(x[i], level_of<B>(gain * x[i]));
  }
  return sum;
}

// What the search leaves for a block: a scale for each group and a level for each element.
template <class B>
struct Fits {
  std::array<Floats, B::groups> scales;
  std::array<Floats, B::elements> levels;
  std::array<Mask, B::groups> skipped;  // Too small to be searched.

  // Under a scale of zero any code would do. ggml leaves those of the search, or code 0 in a
  // skipped group. Every code is 0 in the `blank` lanes.
  HWY_INLINE void put_codes(const Floats* x, std::size_t g, Floats scale, Mask blank,
                            Packed<B>& out) const {
    const Mask vanished = hn::Or(scale == floats(0), blank);
    const Mask cleared = hn::Or(hn::And(vanished, skipped[g]), blank);
    HWY_UNROLL(16)
    for (std::size_t k = 0; k < B::group; ++k) {
      const std::size_t i = g * B::group + k;
      const Ints level = nearest(select(vanished, levels[i], x[i] / scale), -B::zero, B::zero - 1);
      out.put_code(i, select(cleared, ints(0), level + ints(B::zero)));
    }
  }
};

// q6_k tries 19 gains, which take the extreme value to about the lowest level.
HWY_INLINE void search_gains(const Floats* block, std::size_t g, Fits<Q6K>& fits) {
  const Floats* x = block + g * Q6K::group;
  const Floats peak = extreme(x, Q6K::group);
  Floats best_gain = floats(-Q6K::zero) / peak;
  const Moments first = measure<Q6K>(x, best_gain);
  const Floats scale = hn::IfThenZeroElse(first.square == floats(0), first.cross / first.square);
  BestFit best{scale, scale * first.cross};
  for (int step = -9; step <= 9; ++step) {
    if (step != 0) {
      const Floats gain = floats(-(Q6K::zero + 0.1F * static_cast<float>(step))) / peak;
      best_gain = select(best.offer(measure<Q6K>(x, gain)), gain, best_gain);
    }
  }
  fits.skipped[g] = hn::Abs(peak) < floats(negligible);
  fits.scales[g] = hn::IfThenZeroElse(fits.skipped[g], best.scale);
  for (std::size_t i = 0; i < Q6K::group; ++i) {
    fits.levels[g * Q6K::group + i] = level_of<Q6K>(best_gain * x[i]);
  }
}

void encode_q6_k(const Floats* x, Packed<Q6K>& out) {
  Fits<Q6K> fits;
  for (std::size_t g = 0; g < Q6K::groups; ++g) {
    search_gains(x, g, fits);
  }
  const Floats peak = extreme(fits.scales.data(), Q6K::groups);
  const Mask blank = hn::Abs(peak) < floats(negligible);  // Such a block is all zero bytes.
  const Floats gain = floats(-128) / peak;
  const Half d = to_half(hn::IfThenZeroElse(blank, floats(1) / gain));
  out.put(Q6K::d, d.bits);
  for (std::size_t g = 0; g < Q6K::groups; ++g) {
    const Ints wanted = hn::Min(nearest(gain * fits.scales[g]), ints(127));
    const Ints multiple = select(blank, ints(0), wrap_to_i8(wanted));
    out.put(Q6K::scales, g, multiple);
    fits.put_codes(x, g, d.value * to_floats(multiple), blank, out);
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
  level = level_of<Q3K>(element.x * rest.square / rest.cross);
  return !hn::AllFalse(df, hn::AndNot(level == element.level, rest.cross > floats(0)));
}

// Takes the proposed level in the lanes where it improves the fit, and says if there was one.
HWY_INLINE bool accept(Floats level, Element& element, Moments& fit) {
  const Moments rest = fit - element.share;
  const Moments added = share(element.x, level);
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

HWY_INLINE void search_levels(const Floats* x, Fits<Q3K>& fits) {
  std::array<Moments, Q3K::groups> sums;
  std::array<Floats, Q3K::groups> gains;
  Elements elements;
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    const Floats peak = extreme(x + g * Q3K::group, Q3K::group);
    fits.skipped[g] = hn::Abs(peak) < floats(negligible);
    gains[g] = floats(-Q3K::zero) / peak;
  }
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    Moments sum{floats(0), floats(0)};
    for (std::size_t i = 0; i < Q3K::group; ++i) {
      Element& element = elements[i][g];
      element.x = x[g * Q3K::group + i];
      element.level = level_of<Q3K>(gains[g] * element.x);
      const Moments added = share(element.x, element.level);
      element.share.cross = added.cross;
      element.share.square = added.square;
      sum = sum + added;
    }
    sums[g] = sum;
  }
  descend(elements, sums.data());
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    for (std::size_t i = 0; i < Q3K::group; ++i) {
      fits.levels[g * Q3K::group + i] = elements[i][g].level;
    }
    const Mask fitted = hn::AndNot(fits.skipped[g], sums[g].square > floats(0));
    fits.scales[g] = hn::IfThenElseZero(fitted, sums[g].cross / sums[g].square);
  }
}

void encode_q3_k(const Floats* x, Packed<Q3K>& out) {
  constexpr int zero = Q3K::Scales::zero;
  Fits<Q3K> fits;
  search_levels(x, fits);
  const Floats peak = extreme(fits.scales.data(), Q3K::groups);
  const Mask unscaled = peak == floats(0);
  const Floats gain = floats(-zero) / peak;
  const Half d = to_half(hn::IfThenZeroElse(unscaled, floats(1) / gain));
  out.put(Q3K::d, d.bits);
  for (std::size_t g = 0; g < Q3K::groups; ++g) {
    const Ints wanted = wrap_to_i8(nearest(gain * fits.scales[g]));
    const Ints multiple =
        select(unscaled, ints(-zero), hn::Min(hn::Max(wanted, ints(-zero)), ints(zero - 1)));
    out.put_code<Q3K::Scales>(g, multiple + ints(zero));
    fits.put_codes(x, g, d.value * to_floats(multiple), hn::FirstN(df, 0), out);
  }
}

constexpr std::array table{encoder<Q3K, encode_q3_k>, encoder<Q6K, encode_q6_k>};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(symmetric_encoders)
#endif
