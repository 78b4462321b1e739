// Lists the links of a group.
#pragma once

#include "hdf5/helper/library.hpp"
#include "hdf5/helper/resource_limits.hpp"

namespace zt::hdf5::helper {

std::vector<LinkInfo> list_group(hid_t group, ResourceLimits& limits);

}  // namespace zt::hdf5::helper
