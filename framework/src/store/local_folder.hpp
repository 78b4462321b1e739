// Folders on a local disk.
#pragma once

#include "store/folder.hpp"
#include "zt/context.hpp"

namespace zt {

// "a/b.zt" is "a/" and "b.zt"; "b.zt" is "" and "b.zt"; "a/" is "a/" and "".
struct PathParts {
  std::string folder;
  std::string name;
};
PathParts split_path(std::string_view path);

// `path` is empty for the working directory. `sync` is for put().
std::shared_ptr<const Folder> local_folder(std::string_view path, const Context& context = {},
                                           bool sync = true);

}  // namespace zt
