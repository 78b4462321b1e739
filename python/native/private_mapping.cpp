#include "private_mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

namespace zt::python {
namespace {

// Linux allows a process 65,530 by default, and malloc and threads need theirs.
constexpr std::size_t most_mappings = 32768;
std::atomic<std::size_t> mappings = 0;

constexpr std::size_t huge_page = 2U << 20;

bool is_file_of(int descriptor, const Store& store) {
  const Store::Identity identity = store.identity();
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 && status.st_dev == identity.device &&
         status.st_ino == identity.inode && std::cmp_equal(status.st_size, store.size()) &&
         status.st_mtime == identity.modified;
}

}  // namespace

std::unique_ptr<PrivateMapping> PrivateMapping::make(const Location& location) {
  if (location.length == 0 || mappings >= most_mappings) {
    return nullptr;
  }
  const int descriptor = ::open(location.store->path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return nullptr;
  }
  // From and to a huge page's edge, so that one fault can map all of each.
  const std::size_t unit = location.length >= huge_page / 8
                               ? huge_page
                               : static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t skipped = location.offset % unit;
  const std::size_t length = (skipped + location.length + unit - 1) / unit * unit;
  void* const start =
      is_file_of(descriptor, *location.store)
          ? ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor,
                   static_cast<off_t>(location.offset - skipped))
          : MAP_FAILED;
  ::close(descriptor);
  if (start == MAP_FAILED) {
    return nullptr;
  }
  // A fault then reads megabytes into one page, where the kernel and the file system can.
  ::madvise(start, length, MADV_HUGEPAGE);
  return std::make_unique<PrivateMapping>(std::span(static_cast<std::byte*>(start), length),
                                          skipped);
}

PrivateMapping::PrivateMapping(std::span<std::byte> pages, std::size_t skipped)
    : pages_(pages), skipped_(skipped) {
  ++mappings;
}

PrivateMapping::~PrivateMapping() {
  ::munmap(pages_.data(), pages_.size());
  --mappings;
}

}  // namespace zt::python
