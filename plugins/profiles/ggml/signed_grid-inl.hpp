// The search of one group of iq2 or iq3. Signs are taken out; each trial scale puts the magnitudes
// on the grid, whose levels stand for 1, 3, 5 and so on; the best fit is refined once.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_SIGNED_GRID_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_SIGNED_GRID_INL
#undef ZT_GGML_SIGNED_GRID_INL
#else
#define ZT_GGML_SIGNED_GRID_INL
#endif

#include "ggml/grid_search-inl.hpp"
#include "ggml/unit_search-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {

enum class Refinement {
  OffGridRuns,  // The runs whose cell was no point are rounded again, with the fitted scale.
  AllIfAnyOffGrid,
  All,
};

// How ggml searches a type.
struct GridSearch {
  GridShape shape;
  int distances;  // As in NeighbourTable.
  float sigma2_times;
  bool even_signs;
  float least;  // A group whose magnitudes are all below this is skipped.
  // The trials take a peak to the top level + k * step, for k from -reach to reach.
  int reach;
  float step;
  bool fits_peak = false;  // The peak comes from a UnitSearch, and is not the largest magnitude.
  Refinement refinement = Refinement::OffGridRuns;
  float d_times = 1;
};

struct GridFit {
  Floats scale;
  std::array<Ints, 8> points;
  Ints signs;    // A bit for each element.
  Mask skipped;  // All the above are then zero.
};

template <std::size_t Group, GridShape shape>
class GridSearcher {
 public:
  HWY_INLINE GridSearcher(const GridSearch& search, const NeighbourTable& table,
                          const Floats* weights, GridFit& fit)
      : search_(search), table_(table), weights_(weights), fit_(fit) {}

  HWY_NOINLINE void run(const Floats* x) {
    take_signs(x);
    const Floats peak = start();
    refine(try_gains(peak));
    const Ints signs = select(fit_.scale < floats(0), hn::Not(fit_.signs), fit_.signs);
    fit_.signs = select(fit_.skipped, ints(0), signs);
    fit_.scale = hn::IfThenZeroElse(fit_.skipped, hn::Abs(fit_.scale));
  }

 private:
  static constexpr std::size_t runs = Group / shape.dimensions;
  static constexpr int top_level = shape.levels - 1;
  static constexpr float top_value = 2 * top_level + 1;

  HWY_INLINE void take_signs(const Floats* x) {
    fit_.signs = ints(0);
    for (std::size_t first = 0; first < Group; first += 8) {
      Ints signs = ints(0);
      Mask odd = hn::FirstN(df, 0);
      for (std::size_t i = 0; i < 8; ++i) {
        const Mask negative = x[first + i] < floats(0);
        signs = select(negative, signs | ints(1 << i), signs);
        odd = hn::Xor(odd, negative);
      }
      if (search_.even_signs) {
        signs = select(odd, signs ^ cheapest_flip(x + first, weights_ + first), signs);
      }
      for (std::size_t i = 0; i < 8; ++i) {
        const Mask flipped = hn::RebindMask(df, hn::TestBit(signs, ints(1 << i)));
        magnitudes_[first + i] = select(flipped, hn::Neg(x[first + i]), x[first + i]);
      }
      fit_.signs = fit_.signs | hn::ShiftLeftSame(signs, static_cast<int>(first));
    }
  }

  // The bit of the element, of 8, that loses least by a wrong sign.
  static HWY_INLINE Ints cheapest_flip(const Floats* x, const Floats* weights) {
    Ints bit = ints(1);
    Floats least = weights[0] * x[0] * x[0];
    for (std::size_t i = 1; i < 8; ++i) {
      const Floats cost = weights[i] * x[i] * x[i];
      bit = select(cost < least, ints(1 << i), bit);
      least = lesser(least, cost);
    }
    return bit;
  }

  // Gives the peak.
  HWY_INLINE Floats start() {
    for (std::size_t i = 0; i < Group; ++i) {
      root_weights_[i] = hn::Sqrt(weights_[i]);
    }
    for (Ints& point : fit_.points) {
      point = ints(0);
    }
    Floats peak = range_of(magnitudes_.data(), Group).most;
    fit_.skipped = peak < floats(search_.least);
    fit_.scale = peak / floats(top_value);
    if (search_.fits_peak) {
      std::array<Ints, Group> multiples;
      fit_.scale =
          UnitSearch(magnitudes_.data(), weights_, Group, shape.levels + 1).run(multiples.data());
      peak = fit_.scale * floats(shape.levels);
      fit_.skipped = hn::Or(fit_.skipped, peak <= floats(0));
    }
    return peak;
  }

  // Gives a bit for each run that was off the grid in the best trial.
  HWY_INLINE Ints try_gains(Floats peak) {
    BestFit best{fit_.scale, floats(0)};
    Ints best_off_grid = ints(search_.refinement == Refinement::OffGridRuns ? 0 : -1);
    for (int step = -search_.reach; step <= search_.reach; ++step) {
      const Floats gain = floats(top_value + static_cast<float>(step) * search_.step) / peak;
      std::array<Ints, runs> points;
      Ints off_grid = ints(0);
      for (std::size_t run = 0; run < runs; ++run) {
        points[run] = select(fit_.skipped, ints(0), entry(run, gain));
        off_grid = off_grid | (hn::BroadcastSignBit(points[run]) & ints(1 << run));
      }
      choose(floats(1) / gain, points.data());
      const Mask better = best.offer(measure(points.data()));
      best_off_grid = select(better, off_grid, best_off_grid);
      for (std::size_t run = 0; run < runs; ++run) {
        fit_.points[run] = select(better, points[run], fit_.points[run]);
      }
    }
    fit_.scale = best.scale;
    return best_off_grid;
  }

  HWY_INLINE void refine(Ints off_grid) {
    Ints wanted = off_grid;
    if (search_.refinement == Refinement::All) {
      wanted = ints(-1);
    } else if (search_.refinement == Refinement::AllIfAnyOffGrid) {
      wanted = hn::VecFromMask(di, off_grid != ints(0));
    }
    wanted = select(hn::AndNot(fit_.skipped, fit_.scale > floats(0)), wanted, ints(0));
    const Floats gain = floats(1) / fit_.scale;
    for (std::size_t run = 0; run < runs; ++run) {
      fit_.points[run] =
          hn::IfThenElse(hn::TestBit(wanted, ints(1 << run)), entry(run, gain), fit_.points[run]);
    }
    choose(fit_.scale, fit_.points.data());
    const Moments sum = measure(fit_.points.data());
    const Mask refined = hn::And(hn::RebindMask(df, wanted != ints(0)), sum.square > floats(0));
    fit_.scale = select(refined, sum.cross / sum.square, fit_.scale);
  }

  [[nodiscard]] HWY_INLINE Ints entry(std::size_t run, Floats gain) const {
    std::array<Floats, shape.dimensions> levels;
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < shape.dimensions; ++i) {
      levels[i] = nearest_odd(gain * magnitudes_[run * shape.dimensions + i], top_level);
    }
    return cell_entry<shape>(table_, levels.data());
  }

  HWY_INLINE void choose(Floats scale, Ints* entries) const {
    const Runs all{magnitudes_.data(), root_weights_.data(), runs, 2, floats(1), scale};
    choose_points<shape>(table_, all, entries);
  }

  [[nodiscard]] HWY_INLINE Moments measure(const Ints* points) const {
    Moments sum{floats(0), floats(0)};
    for (std::size_t run = 0; run < runs; ++run) {
      HWY_UNROLL(8)
      for (std::size_t k = 0; k < shape.dimensions; ++k) {
        const std::size_t i = run * shape.dimensions + k;
        const Floats level = to_floats(level_in<shape>(points[run], k));
        sum = sum + share(magnitudes_[i], weights_[i], hn::MulAdd(level, floats(2), floats(1)));
      }
    }
    return sum;
  }

  std::array<Floats, Group> magnitudes_;    // Negative where a sign was flipped for parity.
  std::array<Floats, Group> root_weights_;  // Neighbours are compared by these.
  const GridSearch& search_;
  const NeighbourTable& table_;
  const Floats* weights_;
  GridFit& fit_;
};

}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
