// The system's loader.
#pragma once

#include <string>

#include "zt/abi/plugin.h"

namespace zt::host {

inline constexpr const char* entry_name = "zt_plugin_entry";

// Loads the library at an absolute path, for good, and gives its entry function.
zt_plugin_entry_function load_entry(const std::string& path);

}  // namespace zt::host
