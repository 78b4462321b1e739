#include "store/descriptor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <deque>

#include "base/fail.hpp"

namespace zt {
namespace {

struct Pool {
  std::mutex mutex;
  std::deque<std::shared_ptr<const FileDescriptor>> open;  // the oldest first
};

// Never destroyed: a file may outlive every static object.
Pool& pool() {
  static auto* const instance = new Pool;
  return *instance;
}

// A quarter of what the process may open, which leaves the rest to the program around us.
std::size_t pool_capacity() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / 4, 1, 256);
}

// In a program that has closed a standard stream, what it prints would land in the file.
FileDescriptor above_standard_streams(FileDescriptor file) {
  return !file || file.get() > STDERR_FILENO
             ? std::move(file)
             : FileDescriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

}  // namespace

std::string scratch_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

FileDescriptor FileDescriptor::scratch() {
  const std::string folder = scratch_folder();
  std::string name = folder + "/ztconvert-XXXXXX";
  FileDescriptor file = above_standard_streams(FileDescriptor(mkostemp(name.data(), O_CLOEXEC)));
  if (!file) {
    fail_system(errno, "make a scratch file here (TMPDIR chooses the folder)", folder);
  }
  unlink(name.c_str());
  return file;
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) {
    close(number_);
  }
}

FileDescriptor FileDescriptor::try_open(const std::string& path, int flags) {
  const auto number = TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0666));
  return above_standard_streams(FileDescriptor(static_cast<int>(number)));
}

FileDescriptor FileDescriptor::open(const std::string& path, int flags, std::string_view shown) {
  FileDescriptor descriptor = try_open(path, flags);
  if (!descriptor) {
    fail_system(errno, (flags & O_CREAT) != 0 ? "create it" : "open it", shown);
  }
  return descriptor;
}

std::size_t FileDescriptor::read(std::uint64_t offset, MutableByteSpan out,
                                 std::string_view shown) const {
  std::size_t done = 0;
  for (ssize_t count = 1; count != 0 && done < out.size(); done += count) {
    count = TEMP_FAILURE_RETRY(pread(number_, &out[done], out.size() - done, offset + done));
    if (count < 0) {
      fail_system(errno, "read it", shown);
    }
  }
  return done;
}

void FileDescriptor::write(std::uint64_t offset, ByteSpan bytes, std::string_view shown) const {
  for (ssize_t count = 0; !bytes.empty(); bytes = bytes.subspan(count), offset += count) {
    count = TEMP_FAILURE_RETRY(pwrite(number_, bytes.data(), bytes.size(), offset));
    if (count <= 0) {
      fail_system(count == 0 ? ENOSPC : errno, "write it", shown);
    }
  }
}

void FileDescriptor::read_back(std::uint64_t offset, MutableByteSpan out,
                               std::string_view shown) const {
  if (read(offset, out, shown) != out.size()) {
    fail_in_file(shown, ErrorKind::Io, "another process cut it short while it was written");
  }
}

void FileDescriptor::resize(std::uint64_t length, std::string_view shown) const {
  if (ftruncate(number_, static_cast<off_t>(length)) != 0) {
    fail_system(errno, "write it", shown);
  }
}

void FileDescriptor::sync(std::string_view shown) const {
  // EINVAL: this file system has no such thing, as some have none for folders.
  if (fsync(number_) != 0 && errno != EINVAL) {
    fail_system(errno, "sync it to the disk", shown);
  }
}

void FileDescriptor::start_writeback() const {
  sync_file_range(number_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

std::shared_ptr<const FileDescriptor> PooledDescriptor::get(
    const std::function<FileDescriptor()>& open) const {
  const std::scoped_lock lock(mutex_);
  auto held = open_.lock();
  if (!held) {
    open_ = held = std::make_shared<const FileDescriptor>(open());
    const std::size_t capacity = pool_capacity();
    const std::scoped_lock pool_lock(pool().mutex);
    pool().open.push_back(held);
    while (pool().open.size() > capacity) {
      pool().open.pop_front();
    }
  }
  return held;
}

PooledDescriptor::~PooledDescriptor() {
  if (const auto open = open_.lock()) {
    const std::scoped_lock lock(pool().mutex);
    std::erase(pool().open, open);
  }
}

}  // namespace zt
