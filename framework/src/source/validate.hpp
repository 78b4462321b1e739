// The one place where a catalog is checked, whoever built it.
#pragma once

#include <tuple>

#include "zt/context.hpp"

namespace zt {

// Null, or a map with text keys.
void validate_attributes(const Context& context, const Value& attributes);

// Refuses a key that an edit may not set.
void validate_new_key(std::string_view key);

// The limits, the shape, the parts' names and bounds, and the metadata rules of its profiles.
void validate_tensor(const Context& context, const TensorInfo& tensor);

// The tensors by name. A repeated name is refused.
std::vector<const TensorInfo*> sort_by_name(const Catalog& catalog);

// The key that sort_by_place() sorts by.
inline auto place_of(const Location* location) {
  return std::tuple(reinterpret_cast<std::uintptr_t>(location->store.get()), location->offset,
                    location->length);
}

// The parts that are located and not empty, by store and then by offset. A partial overlap is
// refused unless the catalog declares views.
std::vector<const Location*> sort_by_place(const Catalog& catalog);

}  // namespace zt
