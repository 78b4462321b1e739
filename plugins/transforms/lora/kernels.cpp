#include "transforms/lora/kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "transforms/lora/kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace zt::lora::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t panel_width = PackedMatrix::panel_width;
// Four rows of two vectors are eight sums in registers, which hide the latency of a multiply-add.
constexpr std::size_t block_rows = 4;

using Floats = hn::CappedTag<float, panel_width / 2>;

// Adds to `Rows` rows of one panel's width, which start `stride` floats apart.
template <std::size_t Rows>
HWY_INLINE void add_tile(const float* left, const float* panel, std::size_t rank, float scaling,
                         float* tile, std::size_t stride) {
  const Floats d;
  const std::size_t lanes = hn::Lanes(d);
  for (std::size_t column = 0; column < panel_width; column += 2 * lanes) {
    std::array<hn::Vec<Floats>, Rows> low;
    std::array<hn::Vec<Floats>, Rows> high;
#pragma GCC unroll 4
    for (std::size_t row = 0; row < Rows; ++row) {
      low[row] = high[row] = hn::Zero(d);
    }
    for (std::size_t k = 0; k < rank; ++k) {
      const auto right_low = hn::LoadU(d, panel + (k * panel_width) + column);
      const auto right_high = hn::LoadU(d, panel + (k * panel_width) + column + lanes);
#pragma GCC unroll 4
      for (std::size_t row = 0; row < Rows; ++row) {
        const auto factor = hn::Set(d, left[(row * rank) + k]);
        low[row] = hn::MulAdd(factor, right_low, low[row]);
        high[row] = hn::MulAdd(factor, right_high, high[row]);
      }
    }
#pragma GCC unroll 4
    for (std::size_t row = 0; row < Rows; ++row) {
      float* at = tile + (row * stride) + column;
      hn::StoreU(hn::MulAdd(low[row], hn::Set(d, scaling), hn::LoadU(d, at)), d, at);
      at += lanes;
      hn::StoreU(hn::MulAdd(high[row], hn::Set(d, scaling), hn::LoadU(d, at)), d, at);
    }
  }
}

template <std::size_t Rows>
void add_rows(const float* left, const PackedMatrix& right, float scaling, float* values) {
  const std::size_t rank = right.rows();
  const std::size_t columns = right.columns();
  const std::size_t whole = columns / panel_width * panel_width;
  for (std::size_t column = 0; column < whole; column += panel_width) {
    add_tile<Rows>(left, right.panel(column), rank, scaling, values + column, columns);
  }
  for (std::size_t row = 0; row < Rows && whole < columns; ++row) {
    float* rest = values + (row * columns) + whole;
    std::array<float, panel_width> padded{};
    std::copy_n(rest, columns - whole, padded.data());
    add_tile<1>(left + (row * rank), right.panel(whole), rank, scaling, padded.data(), 0);
    std::copy_n(padded.data(), columns - whole, rest);
  }
}

void add_product(const float* left, const PackedMatrix& right, float scaling, float* values,
                 std::size_t rows) {
  std::size_t row = 0;
  for (; row + block_rows <= rows; row += block_rows) {
    add_rows<block_rows>(left + (row * right.rows()), right, scaling,
                         values + (row * right.columns()));
  }
  for (; row < rows; ++row) {
    add_rows<1>(left + (row * right.rows()), right, scaling, values + (row * right.columns()));
  }
}

void set_norm(float* row, std::size_t count, float magnitude) {
  const Floats d;
  const std::size_t whole = count / hn::Lanes(d) * hn::Lanes(d);
  auto sums = hn::Zero(d);
  for (std::size_t at = 0; at < whole; at += hn::Lanes(d)) {
    sums = hn::MulAdd(hn::LoadU(d, row + at), hn::LoadU(d, row + at), sums);
  }
  float squares = hn::GetLane(hn::SumOfLanes(d, sums));
  for (std::size_t at = whole; at < count; ++at) {
    squares += row[at] * row[at];
  }
  const float factor = squares == 0 ? 1 : magnitude / std::sqrt(squares);
  for (std::size_t at = 0; at < whole; at += hn::Lanes(d)) {
    hn::StoreU(hn::Mul(hn::LoadU(d, row + at), hn::Set(d, factor)), d, row + at);
  }
  for (std::size_t at = whole; at < count; ++at) {
    row[at] *= factor;
  }
}

}  // namespace zt::lora::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace zt::lora {

HWY_EXPORT(add_product);
HWY_EXPORT(set_norm);

void add_product(std::span<const float> left, const PackedMatrix& right, float scaling,
                 std::span<float> values) {
  const auto kernel = HWY_DYNAMIC_DISPATCH(add_product);
  kernel(left.data(), right, scaling, values.data(), values.size() / right.columns());
}

void set_norm(std::span<float> row, float magnitude) {
  HWY_DYNAMIC_DISPATCH(set_norm)(row.data(), row.size(), magnitude);
}

}  // namespace zt::lora
#endif
