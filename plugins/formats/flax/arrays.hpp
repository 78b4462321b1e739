// Flax's arrays as tensors, which have no names yet.
#pragma once

#include "flax/tree.hpp"

namespace zt::flax {

inline constexpr std::string_view chunked_key = "__msgpack_chunked_array__";

// Takes the tokens inside an array's extension.
sdk::Tensor read_array(const sdk::Job& job, Tokens& tokens);
// Of a map with `chunked_key`, which stands for an array of over 1 GiB.
sdk::Tensor join_chunks(const sdk::Job& job, const Node& map);
// The one element of a tensor as a plain number; nothing for a type that is none.
std::optional<sdk::Value> scalar_of(const sdk::Tensor& tensor);

}  // namespace zt::flax
