// Tells of tensors that the input stores once and the output will have under each of their names.
#pragma once

#include "zt/source.hpp"

namespace zt::cli {

void warn_of_tied_names(const Source& source);

}  // namespace zt::cli
