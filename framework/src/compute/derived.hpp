// Tensors that are made from others: by a change of type, or as views with no arithmetic.
#pragma once

#include "compute/computation.hpp"

namespace zt {

// In lower case, and with "f16" for "fp16" and "float16".
std::string float_type_name(std::string_view name);

// The float type that a user names: a storage type, or a logical type that f32 converts to.
ElementType choose_float_type(const Context& context, std::string_view name);

// Whether a tensor's layout stands for numbers that it does not store as they are. An unknown
// layout may, so it counts.
bool is_quantized(const Vocabulary& vocabulary, const TensorInfo& tensor);
// The part of a dense or sparse tensor that holds its values, if they are floats; else null.
const PartInfo* float_part(const Vocabulary& vocabulary, const TensorInfo& tensor);

// A dense tensor with the name and shape of `like`, under the loss "range". `values` has only the
// inputs, the count and the slab, and `read` gives the numbers in whole slabs.
TensorInfo rounded(const Context& context, const TensorInfo& like, const ElementType& target,
                   Computation values, ReadFloats read);

// `source` with its float part in another type; or, if it is quantized, its values as a dense
// tensor with no attributes. Nothing is read until the result is.
TensorInfo cast(const Context& context, const std::shared_ptr<const TensorInfo>& source,
                const ElementType& target);

// As zt_source_api.view. A part that is one run of located bytes stays located.
TensorInfo make_view(const Vocabulary& vocabulary, std::string name,
                     std::vector<std::uint64_t> shape, std::span<const TensorInput> spans);

}  // namespace zt
