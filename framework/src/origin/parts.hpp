// Tensors of several parts, in a format that has only plain ones.
#pragma once

#include "zt/context.hpp"

namespace zt {

// Replaces each such tensor with a dense one, NAME.PART, for each part. Gives the array of
// {name, shape, layout, parts: [{name, type}]} that join_parts() takes.
Value split_parts(const Context& context, std::string_view format,
                  std::vector<TensorInfo>& tensors);

// `attributes_of` gives a joined tensor's attributes. One that cannot be put together as it was
// stays in pieces, with a warning.
void join_parts(const Context& context, const Value& splits,
                const std::function<Value(const TensorInfo&)>& attributes_of,
                std::vector<TensorInfo>& tensors);

}  // namespace zt
