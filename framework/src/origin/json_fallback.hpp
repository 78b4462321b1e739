// Which values a format holds, and how the others are spelled.
#pragma once

#include "zt/abi/sink.h"
#include "zt/value.hpp"

namespace zt {

bool can_hold(zt_holds holds, const Value& value);

// A .zt without a record has bytes where its source had text that was not UTF-8. This gives such a
// string, or array of strings, as text again; and any other value as it is.
Value with_loose_text(const Value& value);

// The text that stands for a value in a format that cannot hold it.
std::string spell(const Value& value);

// 1 for a scalar or a packed array.
std::size_t depth_of(const Value& value);

}  // namespace zt
