#include "store/workspace.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>

#include "base/fail.hpp"

namespace zt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view marker = ".ztconvert-";
constexpr std::string_view random_suffix = "XXXXXX";

constexpr std::string_view old_root = "old-root";
constexpr std::string_view old_files = "old";
constexpr std::string_view new_root = "new-root";  // holds an empty file of that root's name

// Another output's workspace is left for this long, and so is any where there are no locks.
constexpr std::chrono::hours abandoned_after{7 * 24};

std::string prefix_for(std::string_view name) {
  return fmt::format(".{}{}", name.substr(0, 200), marker);  // a name has 255 bytes at most
}

std::string or_here(const std::string& path) { return path.empty() ? "." : path; }

// Relative to `folder`. None if that is missing, or a link.
std::vector<fs::path> files_under(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> files;
  if (struct stat status{};
      lstat(folder.c_str(), &status) != 0 ? errno == ENOENT : !S_ISDIR(status.st_mode)) {
    return files;
  }
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::error_code unknown; !fs::is_directory(entry->symlink_status(unknown))) {
      files.push_back(entry->path().lexically_relative(folder));
    }
  }
  return files;
}

bool passes_link(fs::path folder, const fs::path& name) {
  std::error_code unknown;
  return std::ranges::any_of(name.parent_path(), [&](const fs::path& step) {
    return fs::is_symlink(folder /= step, unknown);
  });
}

// Undoes a replacement that was not finished, the root last. False if a file could not go back.
bool put_back(const fs::path& workspace, const fs::path& parent) {
  std::error_code error;
  const std::vector<fs::path> roots = files_under(workspace / old_root, error);
  const auto is_in_place = [&](const fs::path& name) {
    struct stat status{};
    return lstat((parent / name).c_str(), &status) == 0;
  };
  if (roots.empty() || is_in_place(roots[0]) ||
      std::ranges::any_of(files_under(workspace / new_root, error), is_in_place)) {
    return !error;
  }
  const auto move = [&](std::string_view from, const fs::path& name) {
    return !passes_link(parent, name) &&
           std::rename((workspace / from / name).c_str(), (parent / name).c_str()) == 0;
  };
  const std::vector<fs::path> files = files_under(workspace / old_files, error);
  return !error && std::ranges::all_of(files, [&](auto& name) { return move(old_files, name); }) &&
         move(old_root, roots[0]);
}

void clear(const fs::path& workspace, const std::string& parent, std::optional<FolderLock>& lock) {
  if (put_back(workspace, or_here(parent))) {
    // First, so that a kill in the middle leaves no root that lacks some of its files.
    std::error_code ignored;
    fs::remove_all(workspace / old_root, ignored);
    fs::remove_all(workspace, ignored);
    lock.reset();  // on NFS its file stays until it is closed
    fs::remove_all(workspace, ignored);
  }
}

// Gives an errno, or 0. Some mounts of object stores cannot rename.
int try_renaming(const std::string& folder) {
  const std::string from = folder + "probe";
  const bool made = static_cast<bool>(FileDescriptor::try_open(from, O_WRONLY | O_CREAT));
  const int code = made && std::rename(from.c_str(), (from + "d").c_str()) == 0 ? 0 : errno;
  unlink((code == 0 ? from + "d" : from).c_str());
  return code;
}

bool is_abandoned(const fs::directory_entry& entry) {
  std::error_code error;
  const auto modified = entry.last_write_time(error);
  return !error && fs::file_time_type::clock::now() - modified > abandoned_after;
}

}  // namespace

Workspace::Workspace(const std::string& parent, std::string_view name, std::string_view shown)
    : parent_(parent) {
  // Another process's sweep may take the folder before it is locked.
  for (int tries = 0; tries < 100; ++tries) {
    path_ = fmt::format("{}{}{}", parent, prefix_for(name), random_suffix);
    if (mkdtemp(path_.data()) == nullptr) {
      fail_system(errno, "create it", shown);
    }
    path_ += '/';
    const bool taken = lock_.emplace(path_, true).state() == FolderLock::State::Busy;
    const int code = taken ? ENOENT : try_renaming(path_);
    if (code == 0) {
      return;
    }
    if (code != ENOENT) {
      clear(path_, parent_, lock_);
      if (code == ENOSYS || code == EOPNOTSUPP || code == EPERM) {
        fail_in_file(shown, ErrorKind::Io,
                     "its file system cannot rename, so no output can appear there whole; if that "
                     "is a mounted bucket, name the output by its URL, such as s3://BUCKET/KEY");
      }
      fail_system(code, "create it", shown);
    }
  }
  fail_system(EBUSY, "create it", shown);
}

Workspace::~Workspace() {
  try {
    if (!path_.empty()) {
      clear(path_, parent_, lock_);
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next sweep finishes it
  }
}

void Workspace::expect_root(std::string_view name, std::string_view shown) const {
  const std::string mark = fmt::format("{}{}/{}", path_, new_root, name);
  make_folders(mark.substr(0, mark.rfind('/')), shown);
  FileDescriptor::open(mark, O_WRONLY | O_CREAT, shown);
}

std::string Workspace::place_for_old(std::string_view name, bool is_root,
                                     std::string_view shown) const {
  std::string place = fmt::format("{}{}/{}", path_, is_root ? old_root : old_files, name);
  make_folders(place.substr(0, place.rfind('/')), shown);
  return place;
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
    const bool same_output =
        found.starts_with(prefix) && found.size() == prefix.size() + random_suffix.size();
    const bool abandoned = is_workspace(found) && is_abandoned(*entry);
    std::error_code unknown;
    const bool interrupted =
        name.empty() && is_workspace(found) && fs::exists(entry->path() / old_root, unknown);
    if (!(same_output || abandoned || interrupted) ||
        !fs::is_directory(entry->symlink_status(unknown))) {
      continue;
    }
    std::optional<FolderLock> lock(std::in_place, entry->path() / "", false);
    if (lock->state() == FolderLock::State::Held ||
        (lock->state() == FolderLock::State::Unsupported && abandoned)) {
      clear(entry->path(), parent, lock);
    }
  }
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
