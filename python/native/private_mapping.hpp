// A range of a file in memory that may be written to. A write copies its page, so it reaches
// neither the file nor another mapping. PyTorch would write to a read-only mapping, and crash.
#pragma once

#include "zt/store.hpp"

namespace zt::python {

class PrivateMapping {
 public:
  // Null if the bytes are better read, or the store's path no longer leads to its file.
  static std::unique_ptr<PrivateMapping> make(const Location& location);

  PrivateMapping(std::span<std::byte> pages, std::size_t skipped);
  PrivateMapping(const PrivateMapping&) = delete;
  PrivateMapping& operator=(const PrivateMapping&) = delete;
  ~PrivateMapping();

  std::byte* data() const { return pages_.data() + skipped_; }

 private:
  std::span<std::byte> pages_;
  std::size_t skipped_;
};

}  // namespace zt::python
