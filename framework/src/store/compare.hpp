// Comparing stored bytes.
#pragma once

#include "zt/store.hpp"

namespace zt {

// Reads both, in bounded memory.
bool same_content(const Location& a, const Location& b);

}  // namespace zt
