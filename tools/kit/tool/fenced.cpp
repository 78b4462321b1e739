#include "kit/tool/fenced.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/fail.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::kit {

Fenced::Fenced(std::size_t size, std::byte fill, Fence fence) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t room = sdk::ceil_div(size, page) * page;
  void* pages = ::mmap(nullptr, room + (2 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    fail_system(errno, "map memory", "");
  }
  pages_ = {static_cast<std::byte*>(pages), room + (2 * page)};
  const MutableByteSpan open = pages_.subspan(page, room);
  if (::mprotect(open.data(), room, PROT_READ | PROT_WRITE) != 0) {
    fail_system(errno, "map memory", "");
  }
  bytes_ = fence == Fence::Front ? open.first(size) : open.last(size);
  std::ranges::fill(bytes_, fill);
}

Fenced::~Fenced() { ::munmap(pages_.data(), pages_.size()); }

}  // namespace zt::kit
