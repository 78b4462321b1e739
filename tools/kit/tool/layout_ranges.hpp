// The checks that a layout's rows can be had apart: in a view, on any thread, and at any position.
#pragma once

#include "compute/quantize.hpp"

namespace zt::kit {

// Each slice, order and stack of `stored` that its descriptor allows must have those of `values`,
// which are its own, or are empty if it cannot be decoded.
void check_views(const Context& context, const TensorInfo& stored, std::span<const float> values);

// Calls that overlap in time must give what each gives alone. `plan` has scanned `values`.
void check_quantizing_at_once(const QuantizePlan& plan, std::span<const float> values);
void check_decoding_at_once(const Context& context, const TensorInfo& stored,
                            std::span<const float> values);

// Quantizes `values` as the last slabs of `tensor`, whose other bytes are zero, and decodes them.
std::vector<float> round_trip_of_end(const Context& context, TensorInfo tensor,
                                     const QuantizePlan& plan, std::span<const float> values);

}  // namespace zt::kit
