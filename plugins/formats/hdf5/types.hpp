// The element types that the helper names.
#pragma once

#include "common/stored_array.hpp"
#include "hdf5/protocol.hpp"

namespace zt::hdf5 {

// Nothing for a type that is no number's.
std::optional<common::ElementType> element_type(const TypeInfo& type);

}  // namespace zt::hdf5
