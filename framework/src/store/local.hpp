// Files and folders on a local disk.
#pragma once

#include "store/folder.hpp"
#include "zt/context.hpp"

namespace zt {

// As Store::open, but under another name in messages.
std::shared_ptr<const Store> open_local_file(std::string_view path, std::string shown);

// Joined to the working directory if it is relative. Links are not resolved.
std::string absolute_path(std::string_view path);

// "a/b.zt" is "a/" and "b.zt"; "b.zt" is "" and "b.zt"; "a/" is "a/" and "".
struct PathParts {
  std::string folder;
  std::string name;
};
PathParts split_path(std::string_view path);

// `path` is empty for the working directory. `sync` is for put().
std::shared_ptr<const Folder> local_folder(std::string_view path, const Context& context = {},
                                           bool sync = true);

// `folder` and `shown` are empty or end in '/'; the second is the first's name in messages.
std::unique_ptr<Staging> stage_locally(const Context& context, std::string folder,
                                       std::string shown, const StagingOptions& options);

}  // namespace zt
