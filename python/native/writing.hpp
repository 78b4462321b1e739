// Saving Python's tensors, and conversions in separate steps.
#pragma once

#include <nanobind/nanobind.h>

namespace zt::python {

void bind_writing(nanobind::module_& module);

}  // namespace zt::python
