// Encoders for q2_k, q4_k and q5_k. Each group gets a line, x = scale * code + offset, by a search;
// the scales and offsets are quantized in turn; then the codes are chosen against those.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_affine.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/arithmetic-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

// The search spreads a group's range over largest_code + first + 0.1 k codes, for k below `steps`.
struct Search {
  float first;
  int steps;
  bool absolute;  // Errors count by |x| |error|, and otherwise by (rms + |x|) error^2.
};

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
template <class B, Search search>
class Searcher {
 public:
  HWY_INLINE void start(const Floats* x) {
    x_ = x;
    weigh();
    range_ = range_of(x, B::group);
    range_.least = lesser(range_.least, floats(0));
    best_.line.offset = range_.least;
    propose(largest_code<B>());
    best_ = {{floats(1) / trial_.grid.gain, range_.least}, trial_.grid};
    least_error_ = error(best_.line);
  }

  // Spreads the group over `codes`, from the best offset so far, and fits a line to the codes by
  // weighted least squares.
  HWY_INLINE void propose(float codes) {
    const Grid grid{floats(codes) / (range_.most - best_.line.offset), best_.line.offset};
    Floats sum_wl = floats(0);
    Floats sum_wll = floats(0);
    Floats sum_wlx = floats(0);
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < B::group; ++i) {
      const Floats x = x_[i];
      const Floats level = nearest_level(grid.gain * (x - grid.origin), 0, largest_code<B>());
      const Floats weighted = weights_[i] * level;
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
  HWY_INLINE void weigh() {
    Floats base = floats(0);
    if constexpr (!search.absolute) {
      for (std::size_t i = 0; i < B::group; ++i) {
        base = base + x_[i] * x_[i];
      }
      base = hn::Sqrt(base / floats(B::group));
    }
    sum_w_ = sum_wx_ = floats(-0.0F);  // Adding to -0 changes nothing, not even a zero's sign.
    for (std::size_t i = 0; i < B::group; ++i) {
      weights_[i] = base + hn::Abs(x_[i]);
      sum_w_ = sum_w_ + weights_[i];
      sum_wx_ = sum_wx_ + weights_[i] * x_[i];
    }
  }

  [[nodiscard]] HWY_INLINE Floats error(const Line& line) const {
    Floats sum = floats(0);
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < B::group; ++i) {
      const Floats miss = line.scale * levels_[i] + line.offset - x_[i];
      sum = sum + weights_[i] * (search.absolute ? hn::Abs(miss) : miss * miss);
    }
    return sum;
  }

  std::array<Floats, B::group> weights_;
  std::array<Floats, B::group> levels_;  // The codes of the trial.
  Range range_;
  Floats sum_w_;
  Floats sum_wx_;
  Fit trial_;
  Floats determinant_;  // Of the trial, which has no solution unless this is above zero.
  Fit best_;
  Floats least_error_;
  const Floats* x_;
};

// Each step of a search waits on the divisions of the last, so several groups take turns.
template <class B, Search search>
HWY_INLINE void fit_groups(const Floats* x, Fit* fits) {
  std::array<Searcher<B, search>, 4> searchers;
  for (std::size_t first = 0; first < B::groups; first += searchers.size()) {
    for (std::size_t k = 0; k < searchers.size(); ++k) {
      searchers[k].start(x + (first + k) * B::group);
    }
    for (int step = 0; step < search.steps; ++step) {
      for (auto& searcher : searchers) {
        searcher.propose(search.first + 0.1F * static_cast<float>(step) + largest_code<B>());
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

// A group's scale and minimum, as multiples of the block's d and m.
struct Multiples {
  Ints scale;
  Ints minimum;
};

// Stores a group's multiples, and returns them as a decoder will read them.
HWY_INLINE Multiples put_multiples(std::size_t group, const Multiples& wanted, Packed<Q2K>& out) {
  const Ints byte = (wanted.scale | hn::ShiftLeft<4>(wanted.minimum)) & ints(0xFF);
  out.put(Q2K::scales, group, byte);
  return {byte & ints(0xF), hn::ShiftRight<4>(byte)};
}

template <class B>
HWY_INLINE Multiples put_multiples(std::size_t group, const Multiples& wanted, Packed<B>& out) {
  const Ints scale = hn::Min(wanted.scale & ints(0xFF), ints(63));
  const Ints minimum = hn::Min(wanted.minimum & ints(0xFF), ints(63));
  const std::size_t byte = B::scales + group % 4;
  if (group < 4) {
    out.put(byte, scale);
    out.put(byte + 4, minimum);
  } else {
    out.put(byte, hn::ShiftRight<4>(scale), 6);
    out.put(byte + 4, hn::ShiftRight<4>(minimum), 6);
    out.put(byte + 8, (scale & ints(0xF)) | hn::ShiftLeft<4>(minimum & ints(0xF)));
  }
  return {scale, minimum};
}

template <class B, Search search, int largest_multiple>
void encode_affine(const Floats* x, Packed<B>& out) {
  std::array<Fit, B::groups> fits;
  fit_groups<B, search>(x, fits.data());
  Floats top_scale = floats(0);
  Floats top_minimum = floats(0);
  for (std::size_t g = 0; g < B::groups; ++g) {
    top_scale = greater(top_scale, fits[g].line.scale);
    top_minimum = greater(top_minimum, hn::Neg(fits[g].line.offset));
  }
  const Floats limit = floats(largest_multiple);
  const Half d = to_half(top_scale / limit);
  const Half m = to_half(top_minimum / limit);
  out.put(B::d, d.bits);
  out.put(B::m, m.bits);
  const Floats per_scale = hn::IfThenElseZero(top_scale > floats(0), limit / top_scale);
  const Floats per_minimum = hn::IfThenElseZero(top_minimum > floats(0), limit / top_minimum);

  for (std::size_t g = 0; g < B::groups; ++g) {
    const auto& [line, grid] = fits[g];
    const Multiples wanted{nearest(per_scale * line.scale),
                           nearest(per_minimum * hn::Neg(line.offset))};
    const Multiples stored = put_multiples(g, wanted, out);
    const Floats scale = d.value * to_floats(stored.scale);
    const Floats minimum = m.value * to_floats(stored.minimum);
    // Under a scale of zero any code would do; ggml leaves those of the search.
    const Mask vanished = scale == floats(0);
    for (std::size_t i = g * B::group; i < (g + 1) * B::group; ++i) {
      const Floats v = select(vanished, grid.gain * (x[i] - grid.origin), (x[i] + minimum) / scale);
      out.put_code(i, nearest(v, 0, largest_code<B>()));
    }
  }
}

constexpr std::array table{
    encoder<Q2K, encode_affine<Q2K, Search{-0.5F, 16, true}, 15>>,
    encoder<Q4K, encode_affine<Q4K, Search{-1.0F, 21, false}, 63>>,
    encoder<Q5K, encode_affine<Q5K, Search{-0.5F, 16, false}, 63>>,
};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(affine_encoders)
#endif
