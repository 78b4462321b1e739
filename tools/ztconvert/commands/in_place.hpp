// --in-place: writing a model over its own files.
#pragma once

#include "request.hpp"

namespace zt::cli {

// The only operand is the model. It keeps its format, names, cuts and encoding.
ConvertReport edit_in_place(const Request& request);

}  // namespace zt::cli
