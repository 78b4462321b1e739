// The hidden folder in which an output is put together, and the folder operations around it.
#pragma once

#include "store/descriptor.hpp"
#include "zt/context.hpp"

namespace zt {

// Excludes other writers from a folder, also those on other machines.
// On NFS only the lock of a regular file that is open for writing reaches the server, so the folder
// has such a file while this lives. The folder itself is locked too, as release 1.0 does.
class FolderLock {
 public:
  enum class State : std::uint8_t { Held, Busy, Unsupported };

  // Tries once. `folder` is empty or ends in '/'. With `claims`, a hard link stands in for the lock
  // on a file system that has none.
  FolderLock(const std::string& folder, bool claims);
  ~FolderLock();

  // Null, with errno set, where the folder cannot be locked.
  static std::unique_ptr<FolderLock> wait(const Context& context, const std::string& folder,
                                          std::string_view shown);
  State state() const { return state_; }

 private:
  State lock_file(const std::string& path);
  State claim(const std::string& path, const std::string& claim_path);

  FileDescriptor folder_;
  FileDescriptor file_;
  std::vector<std::string> made_;  // the names to remove
  State state_ = State::Busy;
};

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

// Makes the folder and its parents. Empty is the working directory.
void make_folders(const std::string& path, std::string_view shown);
void sync_folder(const std::string& path, std::string_view shown);
// Without `replace`, gives false if `to` exists.
bool rename_file(const std::string& from, const std::string& to, bool replace,
                 std::string_view shown);

}  // namespace zt
