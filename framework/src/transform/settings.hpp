// Setting and removing file attributes.
#pragma once

#include "zt/transform.hpp"

namespace zt {

// Refuses a reserved key, an unknown type, and a value that is not of the type that was given.
void check_setting(const Setting& setting, const Limits& limits);

// Refuses a new key without a type that is nearly one of the attributes.
void check_spelling(const Value& attributes, const Setting& setting);

// Edited copies of a map. A key that is set again keeps its place.
Value set_attribute(const Value& attributes, const Setting& setting, const Limits& limits);
Value unset_attributes(const Value& attributes, std::span<const std::string> keys);

}  // namespace zt
