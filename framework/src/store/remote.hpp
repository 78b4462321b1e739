// URLs, through the store plugins.
#pragma once

#include "store/folder.hpp"
#include "zt/context.hpp"

namespace zt {

struct RemotePlace {
  std::shared_ptr<const Folder> folder;
  std::string name;  // the last segment; empty if the URL ends in '/'
};

// `url` has a scheme other than file. Takes the store's own options, SCHEME.NAME, out of `options`.
RemotePlace open_remote(const Context& context, std::string_view url, Options& options);

// For work on `path` that the host cannot do ahead of its threads. If that is a URL they mostly
// wait, so there are more of them, unless the user chose a number.
Context with_threads_for(std::string_view path, Context context);

}  // namespace zt
