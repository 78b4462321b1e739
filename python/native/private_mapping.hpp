// Ranges of files in memory that may be written to. A write copies its page, so it reaches
// neither the file nor another view. PyTorch would write to a read-only mapping, and crash.
#pragma once

#include "zt/store.hpp"

namespace zt::python {

class PrivateMapping;

// Shares no byte with another view, even of the same range. Its memory is freed with it.
class PrivateView {
 public:
  PrivateView(std::shared_ptr<const PrivateMapping> mapping, MutableByteSpan bytes)
      : mapping_(std::move(mapping)), bytes_(bytes) {}
  PrivateView(const PrivateView&) = delete;
  PrivateView& operator=(const PrivateView&) = delete;
  PrivateView(PrivateView&&) = default;
  ~PrivateView();

  MutableByteSpan bytes() const { return bytes_; }

 private:
  std::shared_ptr<const PrivateMapping> mapping_;
  MutableByteSpan bytes_;
};

// A view of each location; neighbours in a file share one mapping. There is none for an empty
// location, if the bytes are better read, or if the store's path no longer leads to its file.
std::vector<std::optional<PrivateView>> map_privately(std::span<const Location> locations);

}  // namespace zt::python
