#include "store/workspace.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/fail.hpp"

namespace zt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view marker = ".ztconvert-";
constexpr std::string_view random_suffix = "XXXXXX";

std::string prefix_for(std::string_view name) {
  return fmt::format(".{}{}", name.substr(0, 200), marker);  // a name has 255 bytes at most
}

std::string or_here(const std::string& path) { return path.empty() ? "." : path; }

bool is_linked(const FileDescriptor& folder) {
  struct stat status{};
  return fstat(folder.get(), &status) == 0 && status.st_nlink > 0;
}

}  // namespace

Workspace::Workspace(const std::string& parent, std::string_view name, std::string_view shown) {
  // Another process's sweep may take the folder before it is locked.
  for (int tries = 0; tries < 100; ++tries) {
    path_ = fmt::format("{}{}{}", parent, prefix_for(name), random_suffix);
    if (mkdtemp(path_.data()) == nullptr) {
      fail_system(errno, "create it", shown);
    }
    path_ += '/';
    lock_ = FileDescriptor::try_open(path_, O_RDONLY | O_DIRECTORY);
    if (!lock_ && errno != ENOENT) {
      const int code = errno;
      rmdir(path_.c_str());
      fail_system(code, "create it", shown);
    }
    if (lock_ && (flock(lock_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
        is_linked(lock_)) {
      return;
    }
  }
  fail_system(EBUSY, "create it", shown);
}

Workspace::~Workspace() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

bool Workspace::is_workspace(std::string_view name) {
  name.remove_suffix(name.ends_with('/') ? 1 : 0);
  return name.starts_with('.') && name.size() > random_suffix.size() &&
         name.substr(0, name.size() - random_suffix.size()).ends_with(marker);
}

void Workspace::sweep(const std::string& parent, std::string_view name) {
  const std::string prefix = prefix_for(name);
  std::error_code error;
  for (fs::directory_iterator entry(or_here(parent), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string found = entry->path().filename();
    if (!found.starts_with(prefix) || found.size() != prefix.size() + random_suffix.size()) {
      continue;
    }
    const auto folder =
        FileDescriptor::try_open(entry->path(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (folder && flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
      std::error_code ignored;
      fs::remove_all(entry->path(), ignored);
    }
  }
}

std::vector<std::string> list_folder(const std::string& path, std::string_view shown) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(or_here(path), error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code dangling;
    std::string name = entry->path().filename();
    if (!Workspace::is_workspace(name)) {
      names.push_back(entry->is_directory(dangling) ? name + "/" : std::move(name));
    }
  }
  if (error && error.value() != ENOENT && error.value() != ENOTDIR) {
    fail_system(error.value(), "list it", shown);
  }
  std::ranges::sort(names);
  return names;
}

void make_folders(const std::string& path, std::string_view shown) {
  std::error_code error;
  if (fs::create_directories(or_here(path), error); error) {
    fail_system(error.value(), "create its folder", shown);
  }
}

void sync_folder(const std::string& path, std::string_view shown) {
  // A folder that may be written but not read cannot be synced, and that is no failure.
  if (const auto folder = FileDescriptor::try_open(or_here(path), O_RDONLY | O_DIRECTORY)) {
    folder.sync(shown);
  }
}

bool rename_file(const std::string& from, const std::string& to, bool replace,
                 std::string_view shown) {
  int status =
      renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), replace ? 0 : RENAME_NOREPLACE);
  if (status != 0 && !replace && (errno == EINVAL || errno == ENOSYS)) {
    // A file system without RENAME_NOREPLACE, such as NFS. A hard link is as exclusive.
    if (link(from.c_str(), to.c_str()) == 0) {
      unlink(from.c_str());
      return true;
    }
    if (errno == EEXIST || access(to.c_str(), F_OK) == 0) {
      return false;
    }
    status = std::rename(from.c_str(), to.c_str());
  }
  if (status != 0 && (replace || errno != EEXIST)) {
    fail_system(errno, "put it in place", shown);
  }
  return status == 0;
}

}  // namespace zt
