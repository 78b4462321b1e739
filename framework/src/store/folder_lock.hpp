// Excludes other writers from a folder, also those on other machines.
#pragma once

#include "store/descriptor.hpp"
#include "zt/context.hpp"

namespace zt {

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

}  // namespace zt
