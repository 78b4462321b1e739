// The types that llama.cpp expects of metadata. It refuses a key of any other width or sign.
#pragma once

#include "gguf/format.hpp"
#include "zt/sdk/job.hpp"

namespace zt::gguf {

// Gives a width to every number that has none, and a type to every empty array: the one that the
// key is known to have, else the natural one. Warns of a known key that ends up with another type.
// The untyped empty arrays of the keys in `nested` are left, to be written as arrays of arrays.
sdk::Value::Entries typed_keys(const sdk::Job& job, const sdk::Value& attributes,
                               const std::vector<std::string>& nested);

}  // namespace zt::gguf
