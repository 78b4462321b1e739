// Reads and checks one Safetensors file.
#pragma once

#include "safetensors/dtypes.hpp"

namespace zt::safetensors {

struct Header {
  std::vector<sdk::Tensor> tensors;  // in the order of their bytes
  // Where the header lists each tensor; empty if it has the same order.
  std::vector<std::size_t> places;
  sdk::Value metadata;             // a map, whose every value is text
  sdk::Value::Entries formatting;  // see describe_formatting
};

Header parse_header(const sdk::Job& job, const sdk::File& file, DTypes& dtypes);

}  // namespace zt::safetensors
