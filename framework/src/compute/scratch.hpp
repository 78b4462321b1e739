// Short-lived buffers for the numeric paths.
#pragma once

#include "zt/value.hpp"

namespace zt {

// Bytes of no set value, on a cache line's boundary. Each thread keeps its last few, since fresh
// pages for every piece would cost more than most of the arithmetic on them.
class Scratch {
 public:
  explicit Scratch(std::size_t size);
  ~Scratch();
  Scratch(Scratch&&) noexcept = default;
  Scratch& operator=(Scratch&&) = delete;

  MutableByteSpan bytes() const { return {block_.bytes.get(), size_}; }
  std::span<float> floats() const {
    return {reinterpret_cast<float*>(block_.bytes.get()), size_ / sizeof(float)};
  }

 private:
  struct Free {
    void operator()(std::byte* bytes) const;
  };
  struct Block {
    std::unique_ptr<std::byte, Free> bytes;
    std::size_t capacity = 0;
  };
  static std::vector<Block>& spare();

  Block block_;
  std::size_t size_;
};

}  // namespace zt
