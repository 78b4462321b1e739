// What can be learned of a shared library without running it.
#pragma once

#include "zt/store.hpp"

namespace zt::host {

// The linker's build id, or empty if there is none. Stripping, a new run path, copying and
// packaging all keep it, and any change to the code changes it.
//
// Fails unless the file is a whole shared library: the system's loader crashes on a truncated one.
std::string build_id(const Store& library);

// The functions and objects that the library defines for others.
std::vector<std::string> exported_symbols(const Store& library);
// True also if it has lost its table of sections, so that only loading it can tell.
bool may_export(const Store& library, std::string_view symbol);
std::vector<std::string> needed_libraries(const Store& library);

}  // namespace zt::host
