#include "store/page_buffer.hpp"

#include <sys/mman.h>

namespace zt {

PageBuffer::PageBuffer(std::size_t length) {
  void* const pages = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) {
    throw std::bad_alloc();
  }
  pages_ = {static_cast<std::byte*>(pages), Unmap{length}};
}

void PageBuffer::Unmap::operator()(std::byte* pages) const { munmap(pages, length); }

}  // namespace zt
