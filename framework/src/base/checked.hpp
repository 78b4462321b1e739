// The library's arithmetic on sizes is the SDK's.
#pragma once

#include "zt/sdk/checked.hpp"

namespace zt {

using sdk::ceil_div;
using sdk::Checked;
using sdk::checked_add;
using sdk::checked_mul;
using sdk::element_count;
using sdk::packed_length;
using sdk::round_up;
using sdk::within;

}  // namespace zt
