// Memory that makes an overrun crash at once.
#pragma once

#include "zt/value.hpp"

namespace zt::kit {

// The end of a buffer that touches a page that can be neither read nor written.
enum class Fence : std::uint8_t { Back, Front };

class Fenced {
 public:
  Fenced(std::size_t size, std::byte fill, Fence fence = Fence::Back);
  ~Fenced();
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;

  MutableByteSpan bytes() const { return bytes_; }

 private:
  MutableByteSpan pages_;
  MutableByteSpan bytes_;
};

}  // namespace zt::kit
