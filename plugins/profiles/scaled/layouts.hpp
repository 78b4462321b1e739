// The code of the two layouts.
#pragma once

#include "common/scaled/format.hpp"
#include "zt/sdk/layout.hpp"

namespace zt::scaled {

sdk::Layout scaled();
sdk::Layout codebook();

// The `plan` of ztconvert.scaled/1, and its options.
std::unique_ptr<sdk::Quantizer> plan_scaled(const sdk::Tensor& tensor, const sdk::Value& options);
std::vector<sdk::Option> scaled_options();

// The largest magnitude in each block of `size`.
std::vector<float> find_magnitudes(std::span<const float> values, std::size_t size);

}  // namespace zt::scaled
