#include "kit/tool/fenced.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/fail.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::kit {

MutableByteSpan fenced(std::size_t size, std::byte fill) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t room = sdk::ceil_div(size, page) * page;
  void* pages = ::mmap(nullptr, room + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || ::mprotect(pages, room, PROT_READ | PROT_WRITE) != 0) {
    fail_system(errno, "map memory", "");
  }
  const MutableByteSpan bytes = MutableByteSpan(static_cast<std::byte*>(pages), room).last(size);
  std::ranges::fill(bytes, fill);
  return bytes;
}

}  // namespace zt::kit
