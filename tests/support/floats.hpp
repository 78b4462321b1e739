// Tensors of f32, made from their values and read back as those.
#pragma once

#include "support/workbench.hpp"

namespace zt::testing {

using Floats = std::vector<float>;

inline TensorInfo f32_tensor(std::string name, std::vector<std::uint64_t> shape,
                             const Floats& values) {
  return dense(std::move(name), std::move(shape), DType::F32, bytes_of(values));
}

inline Floats floats_of(const Source& source, std::string_view name) {
  const Tensor tensor = source.tensor(name);
  std::uint64_t count = 1;
  for (const std::uint64_t extent : tensor.shape()) {
    count *= extent;
  }
  Floats values(count);
  tensor.read_rows(0, values);
  return values;
}

}  // namespace zt::testing
