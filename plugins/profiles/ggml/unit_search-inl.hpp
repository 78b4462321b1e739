// Fits x = unit * multiple by weighted least squares, with multiples from 0 to a top.
//
// ggml keeps the multiples in bytes. That of a negative x wraps around, and counts so in some sums.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_UNIT_SEARCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_UNIT_SEARCH_INL
#undef ZT_GGML_UNIT_SEARCH_INL
#else
#define ZT_GGML_UNIT_SEARCH_INL
#endif

#include "ggml/arithmetic-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {

class UnitSearch {
 public:
  HWY_INLINE UnitSearch(const Floats* x, const Floats* weights, std::size_t count, int top)
      : x_(x), weights_(weights), count_(count), top_(top) {}

  // Gives the unit.
  HWY_NOINLINE Floats run(Ints* multiples) const {
    Floats most = floats(0);
    for (std::size_t i = 0; i < count_; ++i) {
      most = select(most > x_[i], most, x_[i]);
    }
    const Floats gain = best_gain(most);
    Moments fit{floats(0), floats(0)};
    for (std::size_t i = 0; i < count_; ++i) {
      const Ints multiple = capped(gain * x_[i]);
      fit = fit + share(x_[i], weights_[i], to_floats(multiple));
      multiples[i] = multiple & ints(0xFF);
    }
    for (int sweeps = 0; sweeps < 5 && sweep(fit, multiples);) {
      ++sweeps;
    }
    const Mask skipped = most < floats(negligible);
    for (std::size_t i = 0; i < count_; ++i) {
      multiples[i] = select(skipped, ints(0), multiples[i]);
    }
    return hn::IfThenElseZero(hn::AndNot(skipped, fit.square > floats(0)), fit.cross / fit.square);
  }

 private:
  [[nodiscard]] HWY_INLINE Ints capped(Floats v) const { return hn::Min(nearest(v), ints(top_)); }

  [[nodiscard]] HWY_INLINE Floats error(Floats gain, bool wrapped) const {
    const Floats unit = floats(1) / gain;
    Floats sum = floats(0);
    for (std::size_t i = 0; i < count_; ++i) {
      const Ints multiple = wrapped ? nearest(gain * x_[i]) & ints(0xFF) : capped(gain * x_[i]);
      const Floats miss = x_[i] - unit * to_floats(multiple);
      sum = sum + weights_[i] * miss * miss;
    }
    return sum;
  }

  // Of nine that take the greatest value to about the top.
  [[nodiscard]] HWY_INLINE Floats best_gain(Floats most) const {
    const auto top = static_cast<float>(top_);
    Floats best = floats(top) / most;
    Floats least_error = error(best, true);
    for (const float step : {-4.0F, -3.0F, -2.0F, -1.0F, 1.0F, 2.0F, 3.0F, 4.0F}) {
      const Floats gain = floats(0.1F * step + top) / most;
      const Floats trial_error = error(gain, false);
      best = select(trial_error < least_error, gain, best);
      least_error = lesser(least_error, trial_error);
    }
    return best;
  }

  // Moves each multiple in turn to where it suits the others. Says if any lane moved one.
  HWY_INLINE bool sweep(Moments& fit, Ints* multiples) const {
    Mask any = hn::FirstN(df, 0);
    for (std::size_t i = 0; i < count_; ++i) {
      const Floats held = to_floats(multiples[i]);
      const Moments rest = fit - share(x_[i], weights_[i], held);
      const Ints multiple = capped(x_[i] * rest.square / rest.cross);
      const Moments moved = rest + share(x_[i], weights_[i], to_floats(multiple));
      const Mask solvable = hn::And(rest.cross > floats(0), rest.square > floats(0));
      const Mask gains =
          moved.cross * moved.cross * fit.square > fit.cross * fit.cross * moved.square;
      const Mask better = hn::AndNot(to_floats(multiple) == held, hn::And(solvable, gains));
      multiples[i] = select(better, multiple & ints(0xFF), multiples[i]);
      fit = {select(better, moved.cross, fit.cross), select(better, moved.square, fit.square)};
      any = hn::Or(any, better);
    }
    return !hn::AllFalse(df, any);
  }

  const Floats* x_;
  const Floats* weights_;
  std::size_t count_;
  int top_;
};

}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
