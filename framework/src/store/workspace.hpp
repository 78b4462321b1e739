// The hidden folder in which an output is put together, and the folder operations around it.
#pragma once

#include "store/folder_lock.hpp"

namespace zt {

// A folder named ".NAME.ztconvert-XXXXXX", removed with all in it. It is locked while it lives,
// which tells a running conversion's from one that a killed process left.
class Workspace {
 public:
  // Makes one in `parent`, which is empty or ends in '/', for the output `name`.
  Workspace(const std::string& parent, std::string_view name, std::string_view shown);
  ~Workspace();

  // Removes those that killed processes left for that output, and any that is a week old. No
  // name stands for every output that was being replaced.
  static void sweep(const std::string& parent, std::string_view name);
  static bool is_workspace(std::string_view name);

  // It then stays until a sweep.
  void keep() { path_.clear(); }

  // Ends in '/'.
  const std::string& path() const { return path_; }
  // Where a file waits, under its own name, while a set replaces it. Unless the old root or the new
  // one is in place by the time the workspace goes, all of them are put back, also after a kill.
  void expect_root(std::string_view name, std::string_view shown) const;
  std::string place_for_old(std::string_view name, bool is_root, std::string_view shown) const;

 private:
  std::string parent_;
  std::string path_;
  std::optional<FolderLock> lock_;
};

// Sorted, with '/' after a folder's name. A folder that does not exist is empty.
std::vector<std::string> list_folder(const std::string& path, std::string_view shown);
// Makes the folder and its parents. Empty is the working directory.
void make_folders(const std::string& path, std::string_view shown);
void sync_folder(const std::string& path, std::string_view shown);
// Without `replace`, gives false if `to` exists.
bool rename_file(const std::string& from, const std::string& to, bool replace,
                 std::string_view shown);

}  // namespace zt
