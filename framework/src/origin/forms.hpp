// What a value loses in CBOR or JSON, and putting it back. docs/origin.md specifies these "forms".
#pragma once

#include "zt/value.hpp"

namespace zt {

// Null if nothing is lost. `map_order`: the order of keys in maps is worth keeping.
Value form_of(const Value& value, bool map_order);

// A form is a hint: where it does not fit the value, which another tool may have edited, the value
// stays as it is.
Value with_form(const Value& value, const Value& form);

}  // namespace zt
