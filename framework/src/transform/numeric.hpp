// The transforms that change numbers.
#pragma once

#include "zt/transform.hpp"

namespace zt {

// Refuses a change of type that would give wrong weights. It takes the whole model, since leaving
// out or renaming its scales hides them and does not apply them.
void check_types_can_change(const Source& source, const Transforms& transforms);

// Applies `dequantize`, `cast` and `quantize`, in that order, and updates the metadata that states
// the model's type. Gives `source` itself if none is asked for.
Source change_types(const Source& source, const Transforms& transforms);

// Refuses a type, profile or option that is wrong whatever the model.
void check_type_names(const Context& context, const Transforms& transforms);

}  // namespace zt
