// Zarr version 2 says less than version 3 can, so it is read as that.
#pragma once

#include "zt/sdk/value.hpp"

namespace zt::zarr {

// The zarr.json that means the same as an array's .zarray.
sdk::Value as_version_3(const sdk::Value& zarray);

}  // namespace zt::zarr
