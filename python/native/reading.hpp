// Open sources and their tensors.
#pragma once

#include "call.hpp"

namespace zt::python {

struct OpenSource {
  std::shared_ptr<Call> call;
  Source source;
  Source unedited;
  std::shared_ptr<std::optional<Source>> lifted;  // once it was needed; guarded by the GIL
};

struct OpenTensor {
  OpenSource of;
  Tensor tensor;
};

void bind_reading(nb::module_& module);

}  // namespace zt::python
