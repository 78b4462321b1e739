#include "store/workspace.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "base/context.hpp"
#include "base/fail.hpp"

namespace zt {
namespace {

// Listings leave these out, since they have the form of a workspace's name.
constexpr const char* lock_name = ".ztconvert-locked";
constexpr const char* claim_name = ".ztconvert-linked";
// A kill does not release a claim, so it lapses.
constexpr std::time_t claim_seconds = 600;

ino_t inode_of(const FileDescriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

FolderLock::FolderLock(const std::string& folder, bool claims)
    : folder_(FileDescriptor::try_open(folder + ".", O_RDONLY | O_DIRECTORY)) {
  if (flock(folder_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
    state_ = lock_file(folder + lock_name);
  }
  if (claims && file_ && state_ == State::Unsupported) {
    state_ = claim(folder + lock_name, folder + claim_name);
  }
}

FolderLock::~FolderLock() {
  for (const std::string& path : made_) {
    unlink(path.c_str());
  }
}

FolderLock::State FolderLock::lock_file(const std::string& path) {
  if (const auto made = FileDescriptor::try_open(path, O_WRONLY | O_CREAT | O_EXCL)) {
    fchmod(made.get(), 0666);  // for the folder's other users
  }
  file_ = FileDescriptor::try_open(path, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!file_ || flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK || errno == ESTALE ? State::Busy : State::Unsupported;
  }
  // Its last holder may have removed it since it was opened.
  if (inode_of(file_) != inode_of(FileDescriptor::try_open(path, O_RDONLY))) {
    return State::Busy;
  }
  made_ = {path};
  return State::Held;
}

FolderLock::State FolderLock::claim(const std::string& path, const std::string& claim_path) {
  if (link(path.c_str(), claim_path.c_str()) == 0) {
    futimens(file_.get(), nullptr);
    made_ = {path, claim_path};
    return State::Held;
  }
  if (errno != EEXIST && errno != ENOENT) {
    made_ = {path};
    return State::Unsupported;
  }
  if (struct stat status{}; stat(claim_path.c_str(), &status) == 0 &&
                            status.st_mtime + claim_seconds < std::time(nullptr)) {
    unlink(claim_path.c_str());
  }
  return State::Busy;
}

// It polls, since a signal that asks to stop may go to another thread.
std::unique_ptr<FolderLock> FolderLock::wait(const Context& context, const std::string& folder,
                                             std::string_view shown) {
  constexpr std::chrono::milliseconds pause{5};
  constexpr std::uint64_t pauses_before_warning = 600;
  for (std::uint64_t pauses = 0;; ++pauses) {
    if (auto lock = std::make_unique<FolderLock>(folder, true); lock->state_ != State::Busy) {
      return lock->state_ == State::Held ? std::move(lock) : nullptr;
    }
    if (pauses == pauses_before_warning) {
      warn(context, fmt::format("{}: waiting for another process to unlock this folder", shown));
    }
    std::this_thread::sleep_for(pause);
    check_cancelled(context);
  }
}

}  // namespace zt
