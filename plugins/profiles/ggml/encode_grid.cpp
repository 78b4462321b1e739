// Encoders for iq2 and iq3: how ggml searches each, and the packing of what is found.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/encode_grid.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/codebooks.hpp"
#include "ggml/grid_blocks.hpp"
#include "ggml/signed_grid-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

constexpr GridSearch iq2_xxs_search{.shape = eight_of_three,
                                    .distances = 2,
                                    .sigma2_times = 1,
                                    .even_signs = true,
                                    .least = negligible,
                                    .reach = 6,
                                    .step = 0.1F,
                                    .fits_peak = true,
                                    .refinement = Refinement::All};
constexpr GridSearch iq2_xs_search{.shape = eight_of_three,
                                   .distances = 2,
                                   .sigma2_times = 1,
                                   .even_signs = true,
                                   .least = negligible,
                                   .reach = 9,
                                   .step = 0.1F};
constexpr GridSearch iq2_s_search{.shape = eight_of_three,
                                  .distances = 1,
                                  .sigma2_times = 2,
                                  .even_signs = false,
                                  .least = 1e-8F,
                                  .reach = 9,
                                  .step = 0.1F,
                                  .d_times = 0.9875F};
constexpr GridSearch iq3_xxs_search{.shape = four_of_eight,
                                    .distances = 2,
                                    .sigma2_times = 2,
                                    .even_signs = true,
                                    .least = 1e-8F,
                                    .reach = 15,
                                    .step = 0.2F,
                                    .d_times = 1.0125F};
constexpr GridSearch iq3_s_search{.shape = four_of_eight,
                                  .distances = 3,
                                  .sigma2_times = 2,
                                  .even_signs = false,
                                  .least = FLT_TRUE_MIN,
                                  .reach = 9,
                                  .step = 0.2F,
                                  .refinement = Refinement::AllIfAnyOffGrid,
                                  .d_times = 1.033F};

// The signs of a group's k-th 8 elements.
HWY_INLINE Ints signs_of(const GridFit& fit, std::size_t k, int bits) {
  return hn::ShiftRightSame(fit.signs, static_cast<int>(8 * k)) & ints((1 << bits) - 1);
}

template <class B>
HWY_INLINE void put_signs_and_scale(std::size_t byte, const GridFit& fit, Ints scale,
                                    Packed<B>& out) {
  Ints word = hn::ShiftLeft<28>(scale);
  for (std::size_t k = 0; k < 4; ++k) {
    word = word | hn::ShiftLeftSame(signs_of(fit, k, 7), static_cast<int>(7 * k));
  }
  out.put(byte, word & ints(0xFFFF));
  out.put(byte + 2, hn::ShiftRight<16>(word) & ints(0xFFFF));
}

HWY_INLINE void put_group(const GridFit* fits, std::size_t g, Ints scale, Packed<Iq2Xxs>& out) {
  const std::size_t record = Iq2Xxs::records + 8 * g;
  for (std::size_t k = 0; k < 4; ++k) {
    out.put(record + k, index_of(fits[g].points[k]));
  }
  put_signs_and_scale(record + 4, fits[g], scale, out);
}

HWY_INLINE void put_group(const GridFit* fits, std::size_t g, Ints scale, Packed<Iq2Xs>& out) {
  for (std::size_t k = 0; k < 2; ++k) {
    out.put(Iq2Xs::words + 4 * g + 2 * k,
            index_of(fits[g].points[k]) | hn::ShiftLeft<9>(signs_of(fits[g], k, 7)));
  }
  out.put(Iq2Xs::scales, g, scale);
}

HWY_INLINE void put_group(const GridFit* fits, std::size_t g, Ints scale, Packed<Iq2S>& out) {
  for (std::size_t k = 0; k < 2; ++k) {
    out.put_code(2 * g + k, index_of(fits[g].points[k]));
    out.put(Iq2S::signs, 2 * g + k, signs_of(fits[g], k, 8));
  }
  out.put(Iq2S::scales, g, scale);
}

HWY_INLINE void put_group(const GridFit* fits, std::size_t g, Ints scale, Packed<Iq3Xxs>& out) {
  for (std::size_t k = 0; k < 8; ++k) {
    out.put_code(8 * g + k, index_of(fits[g].points[k]));
  }
  put_signs_and_scale(Iq3Xxs::words + 4 * g, fits[g], scale, out);
}

// ggml does not step over the indices and signs of a skipped group, so those of later groups move
// down into its place, while their high bits and scales stay. Its decoder knows nothing of this.
HWY_INLINE void put_group(const GridFit* fits, std::size_t g, Ints scale, Packed<Iq3S>& out) {
  Ints moved_to = ints(0);
  for (std::size_t earlier = 0; earlier < g; ++earlier) {
    moved_to = select(fits[earlier].skipped, moved_to, moved_to + ints(1));
  }
  for (std::size_t place = 0; place <= g; ++place) {
    const auto here = moved_to == ints(static_cast<int>(place));
    for (std::size_t k = 0; k < 8 && !hn::AllFalse(di, here); ++k) {
      out.put(Iq3S::low, 8 * place + k, hn::IfThenElseZero(here, index_of(fits[g].points[k])));
      out.put(Iq3S::signs, 4 * place + k / 2,
              hn::IfThenElseZero(here, signs_of(fits[g], k / 2, 8)));
    }
  }
  for (std::size_t k = 0; k < 8; ++k) {
    out.put(Iq3S::high, 8 * g + k, hn::ShiftRight<8>(index_of(fits[g].points[k])));
  }
  out.put(Iq3S::scales, g, scale);
}

template <class B, const auto& grid, const GridSearch& search>
void encode_grid(const Floats* x, const Floats* importance, Packed<B>& out) {
  const NeighbourTable& neighbours = neighbour_table<search.shape, grid, search.distances>();
  const Floats sigma2 = sigma2_of<B>(x, search.sigma2_times);
  std::array<Floats, B::elements> weights;
  weigh(x, importance, sigma2, B::elements, weights.data());
  if (std::is_same_v<B, Iq2S> && importance == nullptr) {
    for (Floats& weight : weights) {
      weight = floats(0.25F) * sigma2 + weight;
    }
  }
  std::array<GridFit, B::groups> fits;
  Floats top = floats(0);
  for (std::size_t g = 0; g < B::groups; ++g) {
    GridSearcher<B::group, search.shape>(search, neighbours, &weights[g * B::group], fits[g])
        .run(x + g * B::group);
    top = greater_scale(top, fits[g].scale);
  }
  const Floats d = top / floats(31);
  out.put(B::d, to_half(d * floats(search.d_times)).bits);
  for (std::size_t g = 0; g < B::groups; ++g) {
    put_group(fits.data(), g, nearest(nearest_odd(floats(1) / d * fits[g].scale, 15)), out);
  }
  if (search.even_signs) {  // In these types, a block with no scale is all zero bytes.
    for (Ints& word : out.words) {
      word = select(top == floats(0), ints(0), word);
    }
  }
}

constexpr std::array table{
    weighted_encoder<Iq2Xxs, encode_grid<Iq2Xxs, iq2_xxs_grid, iq2_xxs_search>,
                     Importance::Required>,
    weighted_encoder<Iq2Xs, encode_grid<Iq2Xs, iq2_xs_grid, iq2_xs_search>, Importance::Required>,
    weighted_encoder<Iq2S, encode_grid<Iq2S, iq2_s_grid, iq2_s_search>>,
    weighted_encoder<Iq3Xxs, encode_grid<Iq3Xxs, iq3_xxs_grid, iq3_xxs_search>>,
    weighted_encoder<Iq3S, encode_grid<Iq3S, iq3_s_grid, iq3_s_search>>,
};

std::span<const Encoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(grid_encoders)
#endif
