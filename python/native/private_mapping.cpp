#include "private_mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace zt::python {
namespace {

// Linux allows a process 65,530 by default, and malloc and threads need theirs.
constexpr std::size_t most_mappings = 32768;
std::atomic<std::size_t> mappings = 0;

constexpr std::size_t huge_page = 2U << 20;

std::size_t page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

}  // namespace

class PrivateMapping {
 public:
  PrivateMapping(MutableByteSpan pages, std::uint64_t offset) : pages_(pages), offset_(offset) {
    ++mappings;
  }
  PrivateMapping(const PrivateMapping&) = delete;
  PrivateMapping& operator=(const PrivateMapping&) = delete;
  ~PrivateMapping() {
    ::munmap(pages_.data(), pages_.size());
    --mappings;
  }

  MutableByteSpan bytes_of(const Location& location) const {
    return pages_.subspan(location.offset - offset_, location.length);
  }

 private:
  MutableByteSpan pages_;
  std::uint64_t offset_;  // in the file
};

namespace {

bool is_file_of(int descriptor, const Store& store, const Store::Identity& identity) {
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 && status.st_dev == identity.device &&
         status.st_ino == identity.inode && std::cmp_equal(status.st_size, store.size()) &&
         status.st_mtime == identity.modified;
}

std::shared_ptr<const PrivateMapping> map_range(const Store& store, std::uint64_t begin,
                                                std::uint64_t end) {
  const Store::Identity identity = store.identity();
  if (identity.inode == 0 || mappings >= most_mappings) {
    return nullptr;
  }
  const int descriptor = ::open(store.path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return nullptr;
  }
  // From and to a huge page's edge, so that one fault can map all of each.
  const std::size_t unit = end - begin >= huge_page / 8 ? huge_page : page_size();
  const std::uint64_t offset = begin / unit * unit;
  const std::size_t length = (end - offset + unit - 1) / unit * unit;
  void* const start =
      is_file_of(descriptor, store, identity)
          ? ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor,
                   static_cast<off_t>(offset))
          : MAP_FAILED;
  ::close(descriptor);
  if (start == MAP_FAILED) {
    return nullptr;
  }
  // A fault then reads megabytes into one page, where the kernel and the file system can.
  ::madvise(start, length, MADV_HUGEPAGE);
  return std::make_shared<PrivateMapping>(std::span(static_cast<std::byte*>(start), length),
                                          offset);
}

std::uint64_t end_of(const Location& location) { return location.offset + location.length; }

// Two that overlap would see each other's writes, and a wide gap would waste address space.
bool needs_new_mapping(const Location* last, const Location* next) {
  return next->store != last->store || next->offset < end_of(*last) ||
         next->offset - end_of(*last) > huge_page;
}

}  // namespace

PrivateView::~PrivateView() {
  // The pages at its ends may hold what was written to its neighbours.
  void* start = bytes_.data();
  std::size_t length = bytes_.size();
  const std::size_t page = page_size();
  if (mapping_.use_count() > 1 && std::align(page, page, start, length) != nullptr) {
    ::madvise(start, length / page * page, MADV_DONTNEED);
  }
}

std::vector<std::optional<PrivateView>> map_privately(std::span<const Location> locations) {
  std::vector<const Location*> sorted;
  for (const Location& location : locations) {
    if (location.length != 0) {
      sorted.push_back(&location);
    }
  }
  std::ranges::sort(sorted, {}, [](const Location* at) { return std::tie(at->store, at->offset); });

  std::vector<std::optional<PrivateView>> views(locations.size());
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto last = std::min(std::adjacent_find(first, sorted.end(), needs_new_mapping),
                               std::prev(sorted.end()));
    if (const auto mapping = map_range(*(*first)->store, (*first)->offset, end_of(**last))) {
      for (const Location* location : std::span(first, std::next(last))) {
        views[static_cast<std::size_t>(location - locations.data())].emplace(
            mapping, mapping->bytes_of(*location));
      }
    }
    first = std::next(last);
  }
  return views;
}

}  // namespace zt::python
