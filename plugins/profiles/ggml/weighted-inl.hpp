// The frames of the encoders that take importance, and the weights that they make of it.
//
// Highway includes this once for each target.
#if defined(ZT_GGML_WEIGHTED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ZT_GGML_WEIGHTED_INL
#undef ZT_GGML_WEIGHTED_INL
#else
#define ZT_GGML_WEIGHTED_INL
#endif

#include <vector>

#include "ggml/arithmetic-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {

HWY_INLINE Floats sum_of(const Floats* x, std::size_t count) {
  Floats sum = floats(0);
  for (std::size_t i = 0; i < count; ++i) {
    sum = sum + x[i];
  }
  return sum;
}

HWY_INLINE Floats sum_of_squares(const Floats* x, std::size_t count) {
  Floats sum = floats(0);
  for (std::size_t i = 0; i < count; ++i) {
    sum = sum + x[i] * x[i];
  }
  return sum;
}

// ggml's sigma2: once or twice the mean square of a block.
template <class B>
HWY_INLINE Floats sigma2_of(const Floats* x, float times) {
  return floats(times) * sum_of_squares(x, B::elements) / floats(B::elements);
}

// How much the error of each element counts, in most types.
HWY_INLINE void weigh(const Floats* x, const Floats* importance, Floats sigma2, std::size_t count,
                      Floats* weights) {
  for (std::size_t i = 0; i < count; ++i) {
    const Floats square = x[i] * x[i];
    weights[i] = importance != nullptr ? importance[i] * hn::Sqrt(sigma2 + square) : square;
  }
}

// Blocks and their importance, a block to a lane.
template <std::size_t Elements>
struct WeightedBatch {
  std::array<Floats, Elements> x;
  std::array<Floats, Elements> importance;

  HWY_NOINLINE static void load(const float* values, std::size_t count, Floats* out) {
    load_blocks<Elements>(values, count, out);
  }
};

// `importance` may be null, unless the type needs it.
template <class B>
using EncodeWeightedBatch = void(const Floats* x, const Floats* importance, Packed<B>& out);

template <class B, EncodeWeightedBatch<B>* encode_batch>
HWY_NOINLINE void encode_weighted(const float* values, const float* importance, std::size_t count,
                                  void* const* parts) {
  auto* blocks = static_cast<std::uint8_t*>(parts[0]);
  WeightedBatch<B::elements> in;
  for (std::size_t first = 0; first < count; first += lanes) {
    const std::size_t batch = std::min(lanes, count - first);
    in.load(values + first * B::elements, batch, in.x.data());
    if (importance != nullptr) {
      in.load(importance + first * B::elements, batch, in.importance.data());
    }
    Packed<B> packed;
    encode_batch(in.x.data(), importance != nullptr ? in.importance.data() : nullptr, packed);
    store_blocks(packed, batch, blocks + first * B::bytes);
  }
}

template <class B, EncodeWeightedBatch<B>* encode_batch>
void encode_unweighted(const float* values, std::size_t count, void* const* parts) {
  encode_weighted<B, encode_batch>(values, nullptr, count, parts);
}

// Each addition waits for the last, so four rows advance together.
inline std::vector<float> mean_squares(const float* values, std::size_t rows, std::size_t length) {
  std::vector<float> means;
  for (std::size_t first = 0; first < rows; first += 4) {
    std::array<float, 4> sums{};
    for (std::size_t i = 0; i < length; ++i) {
      HWY_UNROLL(4)
      for (std::size_t k = 0; k < 4; ++k) {
        const float x = values[std::min(first + k, rows - 1) * length + i];
        sums[k] += x * x;
      }
    }
    for (const float sum : sums) {
      means.push_back(sum / static_cast<float>(length));
    }
  }
  return means;
}

// For the types whose sigma2 is that of the row. `encode_batch` gets the finished weights.
template <class B, EncodeWeightedBatch<B>* encode_batch>
void encode_rows(const float* values, const float* importance, std::size_t rows,
                 std::size_t row_elements, void* const* parts) {
  auto* blocks = static_cast<std::uint8_t*>(parts[0]);
  const std::vector<float> means = mean_squares(values, rows, row_elements);
  const std::size_t row_blocks = row_elements / B::elements;
  const std::size_t count = rows * row_blocks;
  WeightedBatch<B::elements> in;
  for (std::size_t first = 0; first < count; first += lanes) {
    const std::size_t batch = std::min(lanes, count - first);
    in.load(values + first * B::elements, batch, in.x.data());
    in.load(importance + first * B::elements, batch, in.importance.data());
    std::array<float, lanes> sigma2{};
    for (std::size_t lane = 0; lane < batch; ++lane) {
      sigma2[lane] = means[(first + lane) / row_blocks];
    }
    Floats* weights = in.importance.data();
    weigh(in.x.data(), weights, hn::LoadU(df, sigma2.data()), B::elements, weights);
    Packed<B> packed;
    encode_batch(in.x.data(), weights, packed);
    store_blocks(packed, batch, blocks + first * B::bytes);
  }
}

enum class Importance { Optional, Required };

template <class B, EncodeWeightedBatch<B>* encode_batch, Importance need = Importance::Optional>
constexpr Encoder weighted_encoder{
    B::name, B::elements, B::bytes,
    need == Importance::Optional ? encode_unweighted<B, encode_batch> : nullptr,
    encode_weighted<B, encode_batch>};

template <class B, EncodeWeightedBatch<B>* encode_batch>
constexpr Encoder row_encoder{.type = B::name,
                              .elements = B::elements,
                              .bytes = B::bytes,
                              .weighted_rows = encode_rows<B, encode_batch>};

}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
