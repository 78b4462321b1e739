#include "trust/faults.hpp"

#include <fcntl.h>
#include <sys/types.h>

#include <atomic>
#include <cerrno>
#include <csignal>

namespace zt::testing {
namespace {

constexpr std::int64_t never = INT64_MAX;

std::atomic<std::int64_t> calls_left = never;
std::atomic<bool> killing = false;
std::atomic<bool> shortening = false;
std::atomic<unsigned> transfers = 0;
std::atomic<Mount> mount = Mount::Local;

bool fails(int code = EIO) {
  if (calls_left-- != 0) {
    return false;
  }
  if (killing) {
    std::raise(SIGKILL);
  }
  errno = code;
  return true;
}

bool rename_fails() {
  if (mount == Mount::WithoutRename) {
    errno = ENOSYS;
    return true;
  }
  return fails();
}

// Also cuts `count` down.
bool transfer_fails(size_t& count) {
  if (!shortening) {
    return fails();
  }
  count = (count + 1) / 2;
  errno = EINTR;
  return transfers++ % 3 == 0;
}

}  // namespace

Fault::Fault(std::int64_t index, bool fatal) {
  killing = fatal;
  calls_left = index;
}
Fault::~Fault() { calls_left = never; }
bool Fault::struck() { return calls_left < 0; }

ShortTransfers::ShortTransfers() { shortening = true; }
ShortTransfers::~ShortTransfers() { shortening = false; }

Mounted::Mounted(Mount kind) { mount = kind; }
Mounted::~Mounted() { mount = Mount::Local; }

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names
extern "C" {

ssize_t __real_pread(int, void*, size_t, off_t);
ssize_t __real_pwrite(int, const void*, size_t, off_t);
int __real_fsync(int);
int __real_fallocate(int, int, off_t, off_t);
int __real_rename(const char*, const char*);
int __real_renameat2(int, const char*, int, const char*, unsigned);
int __real_linkat(int, const char*, int, const char*, int);

int __real_flock(int, int);

int __wrap_flock(int file, int operation) {
  if (mount == Mount::WithoutLocks) {
    errno = ENOLCK;
    return -1;
  }
  const bool stays_here = mount == Mount::Nfs && (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY;
  return stays_here ? 0 : __real_flock(file, operation);
}
ssize_t __wrap_pread(int file, void* out, size_t count, off_t offset) {
  return transfer_fails(count) ? -1 : __real_pread(file, out, count, offset);
}
ssize_t __wrap_pwrite(int file, const void* bytes, size_t count, off_t offset) {
  return transfer_fails(count) ? -1 : __real_pwrite(file, bytes, count, offset);
}
int __wrap_fsync(int file) { return fails() ? -1 : __real_fsync(file); }
int __wrap_fallocate(int file, int mode, off_t offset, off_t length) {
  return fails(ENOSPC) ? -1 : __real_fallocate(file, mode, offset, length);
}
int __wrap_rename(const char* from, const char* to) {
  return rename_fails() ? -1 : __real_rename(from, to);
}
int __wrap_renameat2(int here, const char* from, int there, const char* to, unsigned flags) {
  return rename_fails() ? -1 : __real_renameat2(here, from, there, to, flags);
}
int __wrap_linkat(int here, const char* from, int there, const char* to, int flags) {
  return fails() ? -1 : __real_linkat(here, from, there, to, flags);
}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace zt::testing
