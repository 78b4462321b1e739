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

}  // namespace zt
