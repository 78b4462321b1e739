// The one place where a catalog is checked, whoever built it.
#pragma once

#include "zt/context.hpp"

namespace zt {

// The limits, the shape, the parts' names and bounds, and the metadata rules of its profiles.
void validate_tensor(const Context& context, const TensorInfo& tensor);

// The tensors by name. A repeated name is refused.
std::vector<const TensorInfo*> sort_by_name(const Catalog& catalog);

// The parts that are located and not empty, by store and then by offset. A partial overlap is
// refused unless the catalog declares views.
std::vector<const Location*> sort_by_place(const Catalog& catalog);

}  // namespace zt
