// Tensor names as node paths, and back. Stored repositories depend on these rules.
#pragma once

#include <unordered_set>

#include "icechunk/format/path.hpp"

namespace zt::icechunk {

// Makes one segment of any name, by writing %XX for the bytes that Zarr or Icechunk would read
// some other way.
std::string escape(std::string_view name);
// Also of several segments. A '%' that starts no escape stays.
std::string unescape(std::string_view text);

// Slashes make groups, unless that would give an empty segment, too many, or a node under another
// tensor.
Path path_of(std::string_view name, const std::unordered_set<std::string_view>& all_names);

}  // namespace zt::icechunk
