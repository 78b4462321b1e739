// Reads the attributes of an object.
#pragma once

#include "hdf5/helper/library.hpp"
#include "hdf5/helper/resource_limits.hpp"

namespace zt::hdf5::helper {

std::vector<AttributeInfo> read_attributes(hid_t object, ResourceLimits& limits);

}  // namespace zt::hdf5::helper
