// Memory that goes back to the system when it is freed.
#pragma once

#include <memory>

#include "zt/value.hpp"

namespace zt {

// For buffers of many sizes that pass between many threads, of which malloc would keep several
// times what is in use.
class PageBuffer {
 public:
  PageBuffer() = default;
  explicit PageBuffer(std::size_t length);

  MutableByteSpan bytes() const { return {pages_.get(), pages_.get_deleter().length}; }

 private:
  struct Unmap {
    std::size_t length;
    void operator()(std::byte* pages) const;
  };

  std::unique_ptr<std::byte, Unmap> pages_{nullptr, Unmap{0}};
};

}  // namespace zt
