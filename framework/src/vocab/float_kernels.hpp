// Conversions between f32 and the narrower floats, on vectors. All round to nearest, ties to even.
#pragma once

#include <span>
#include <string_view>

#include "zt/sdk/minifloat.hpp"

namespace zt {

// Every pointer is aligned for its type, and no two ranges overlap.
struct FloatKernels {
  std::string_view target;
  void (*f16_to_f32)(const std::uint16_t* in, std::size_t count, float* out);
  void (*bf16_to_f32)(const std::uint16_t* in, std::size_t count, float* out);
  void (*f32_to_f16)(const float* in, std::size_t count, std::uint16_t* out);
  void (*f32_to_bf16)(const float* in, std::size_t count, std::uint16_t* out);
  void (*f32_to_fp8)(const sdk::Minifloat& format, const float* in, std::size_t count,
                     std::uint8_t* out);
  // The largest absolute value; NaN if there is one.
  float (*largest_magnitude)(const float* in, std::size_t count);
};

// The targets that this processor can run, the fastest first. All give the same bits.
std::span<const FloatKernels> float_kernel_targets();
inline const FloatKernels& float_kernels() { return float_kernel_targets().front(); }

}  // namespace zt
