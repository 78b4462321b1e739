// Folders on a local disk.
#pragma once

#include "store/folder.hpp"

namespace zt {

// "a/b.zt" is "a/" and "b.zt"; "b.zt" is "" and "b.zt"; "a/" is "a/" and "".
struct PathParts {
  std::string folder;
  std::string name;
};
PathParts split_path(std::string_view path);

// `path` is empty for the working directory. `sync` is for put().
std::shared_ptr<const Folder> local_folder(std::string_view path, bool sync = true);

// For a folder that does not exist yet, or is empty: what is put into folder() appears at `path`
// when it is published, all at once.
class NewFolder {
 public:
  static std::unique_ptr<NewFolder> begin(std::string_view path, bool sync);
  virtual ~NewFolder() = default;
  virtual std::shared_ptr<const Folder> folder() const = 0;
  virtual void publish() = 0;
};

}  // namespace zt
