// Conversions between f32 and the narrower floats, on vectors. All round to nearest, ties to even.
#pragma once

#include <span>
#include <string_view>

#include "zt/sdk/minifloat.hpp"

namespace zt {

struct Magnitudes {
  float largest = 0;  // NaN if there is one
  std::uint32_t nonzero = 0;
  std::uint32_t tiny = 0;  // of those, below the threshold that was given
};

// Every pointer is aligned for its type, and no two ranges overlap.
struct FloatKernels {
  std::string_view target;
  void (*f16_to_f32)(const std::uint16_t* in, std::size_t count, float* out);
  void (*bf16_to_f32)(const std::uint16_t* in, std::size_t count, float* out);
  void (*f32_to_f16)(const float* in, std::size_t count, std::uint16_t* out);
  void (*f32_to_bf16)(const float* in, std::size_t count, std::uint16_t* out);
  void (*f32_to_fp8)(const sdk::Minifloat& format, const float* in, std::size_t count,
                     std::uint8_t* out);
  // `count` is below 2^31.
  Magnitudes (*magnitudes)(const float* in, std::size_t count, float threshold);
};

// The targets that this processor can run, the fastest first. All give the same bits.
std::span<const FloatKernels> float_kernel_targets();
inline const FloatKernels& float_kernels() { return float_kernel_targets().front(); }

}  // namespace zt
