// Fits a line, x = scale * code + offset, to a group by weighted least squares.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_LINE_SEARCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_LINE_SEARCH_INL
#undef ZT_GGML_LINE_SEARCH_INL
#else
#define ZT_GGML_LINE_SEARCH_INL
#endif

#include "ggml/arithmetic-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {

// The search spreads a group's range over top + first + k * step codes, for k below `steps`.
struct Search {
  int top;  // The largest code.
  float first;
  float step;
  int steps;
};

enum class Error { Absolute, Squared };

struct Line {
  Floats scale;
  Floats offset;  // Never above zero.
};

// A way to choose codes: nearest(gain * (x - origin)).
struct Grid {
  Floats gain;
  Floats origin;
};

struct Fit {
  Line line;
  Grid grid;  // The one that `line` was fitted on.
};

HWY_INLINE void take(Mask where, const Fit& fit, Fit& held) {
  held.line.scale = select(where, fit.line.scale, held.line.scale);
  held.line.offset = select(where, fit.line.offset, held.line.offset);
  held.grid.gain = select(where, fit.grid.gain, held.grid.gain);
  held.grid.origin = select(where, fit.grid.origin, held.grid.origin);
}

// The search of one group: start, then propose and judge in turn, then finish.
template <std::size_t Group, Error kind>
class Searcher {
 public:
  HWY_INLINE void start(const Floats* x, const Floats* weights, int top) {
    x_ = x;
    weights_ = weights;
    top_ = top;
    sum_w_ = sum_wx_ = floats(-0.0F);  // Adding to -0 changes nothing, not even a zero's sign.
    for (std::size_t i = 0; i < Group; ++i) {
      sum_w_ = sum_w_ + weights[i];
      sum_wx_ = sum_wx_ + weights[i] * x[i];
    }
    range_ = range_of(x, Group);
    range_.least = lesser(range_.least, floats(0));
    best_.line.offset = range_.least;
    propose(static_cast<float>(top));
    best_ = {{floats(1) / trial_.grid.gain, range_.least}, trial_.grid};
    least_error_ = error(best_.line);
  }

  // Spreads the group over `codes`, from the best offset so far, and fits a line to the codes by
  // weighted least squares.
  HWY_INLINE void propose(float codes) {
    const Grid grid{floats(codes) / (range_.most - best_.line.offset), best_.line.offset};
    // Copies, since a store of a vector may alias any member.
    const Floats* values = x_;
    const Floats* weights = weights_;
    const int top = top_;
    Floats sum_wl = floats(0);
    Floats sum_wll = floats(0);
    Floats sum_wlx = floats(0);
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < Group; ++i) {
      const Floats x = values[i];
      const Floats level = nearest_level(grid.gain * (x - grid.origin), 0, top);
      const Floats weighted = weights[i] * level;
      levels_[i] = level;
      sum_wl = sum_wl + weighted;
      sum_wll = sum_wll + weighted * level;
      sum_wlx = sum_wlx + weighted * x;
    }
    determinant_ = sum_w_ * sum_wll - sum_wl * sum_wl;
    const Floats offset = (sum_wll * sum_wx_ - sum_wl * sum_wlx) / determinant_;
    const Mask through_zero = offset > floats(0);
    const Floats scale = select(through_zero, sum_wlx, sum_w_ * sum_wlx - sum_wx_ * sum_wl) /
                         select(through_zero, sum_wll, determinant_);
    trial_ = {{scale, hn::IfThenZeroElse(through_zero, offset)}, grid};
  }

  HWY_INLINE void judge() {
    const Floats trial_error = error(trial_.line);
    const Mask better = hn::And(determinant_ > floats(0), trial_error < least_error_);
    least_error_ = select(better, trial_error, least_error_);
    take(better, trial_, best_);
  }

  HWY_INLINE Fit finish() {
    const Fit constant{{floats(0), range_.least}, {floats(0), range_.least}};
    take(range_.most == range_.least, constant, best_);
    return best_;
  }

 private:
  [[nodiscard]] HWY_INLINE Floats error(const Line& line) const {
    Floats sum = floats(0);
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < Group; ++i) {
      const Floats miss = line.scale * levels_[i] + line.offset - x_[i];
      sum = sum + weights_[i] * (kind == Error::Absolute ? hn::Abs(miss) : miss * miss);
    }
    return sum;
  }

  std::array<Floats, Group> levels_;  // The codes of the trial.
  Range range_;
  Floats sum_w_;
  Floats sum_wx_;
  Fit trial_;
  Floats determinant_;  // Of the trial, which has no solution unless this is above zero.
  Fit best_;
  Floats least_error_;
  const Floats* x_;
  const Floats* weights_;
  int top_;
};

// Each step of a search waits on the divisions of the last, so several groups take turns.
template <std::size_t Group, Error kind>
HWY_NOINLINE void fit_lines(const Floats* x, const Floats* weights, std::size_t groups,
                            Search search, Fit* fits) {
  std::array<Searcher<Group, kind>, 4> all;
  const auto searchers = std::span(all).first(std::min(groups, all.size()));
  for (std::size_t first = 0; first < groups; first += searchers.size()) {
    for (std::size_t k = 0; k < searchers.size(); ++k) {
      searchers[k].start(x + (first + k) * Group, weights + (first + k) * Group, search.top);
    }
    for (int step = 0; step < search.steps; ++step) {
      for (auto& searcher : searchers) {
        searcher.propose(search.first + search.step * static_cast<float>(step) +
                         static_cast<float>(search.top));
      }
      for (auto& searcher : searchers) {
        searcher.judge();
      }
    }
    for (std::size_t k = 0; k < searchers.size(); ++k) {
      fits[first + k] = searchers[k].finish();
    }
  }
}

}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
