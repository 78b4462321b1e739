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

// For a folder that does not exist yet: what is put into folder() appears at `path` all at once.
class NewFolder {
 public:
  NewFolder(std::string_view path, bool sync);
  ~NewFolder();

  const std::shared_ptr<const Folder>& folder() const;
  // False if another process has filled a folder at that path meanwhile.
  bool publish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace zt
