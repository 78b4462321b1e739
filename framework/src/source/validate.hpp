// The one place where a catalog is checked and made safe to read, whoever built it.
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

// For a catalog that was read from files, and validated. Marks the tensors that are past
// Limits::expanded_bytes as unreadable, so that they are still listed.
void limit_expansion(const Context& context, Catalog& catalog);

// Puts one cache before the readers of all parts that are not computed and have none yet. It holds
// a granule that is read in part until all of it has been, or until Reader::finish(): in memory if
// there is room, or else in a scratch file, within Limits::scratch_bytes.
void add_granule_cache(const Limits& limits, Catalog& catalog);

}  // namespace zt
