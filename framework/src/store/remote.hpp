// URLs, through the store plugins.
#pragma once

#include "store/folder.hpp"
#include "zt/context.hpp"
#include "zt/abi/store.h"

namespace zt {

// `url` has the scheme of `store`.
ResolvedPath open_remote(const Context& context, const zt_store& store, Value options, std::string_view url);

// For work on `path` that the host cannot do ahead of its threads. If that is a URL they mostly
// wait, so there are more of them, unless the user chose a number.
Context with_threads_for(std::string_view path, Context context);

}  // namespace zt
