// Small reads here and there in a file whose headers lie between its tensors.
#pragma once

#include "zt/sdk/file.hpp"

namespace zt::common {

// Keeps two blocks, so that going to and fro between a directory and its entries is cheap.
class ReadAhead {
 public:
  static constexpr std::uint64_t block_length = 16U << 10;

  explicit ReadAhead(sdk::File file) : file_(std::move(file)), length_(file_.length()) {}

  const sdk::File& file() const { return file_; }
  std::uint64_t length() const { return length_; }

  // Fewer than `count` bytes only where the file ends. They live until the next call.
  sdk::Bytes peek(std::uint64_t offset, std::uint64_t count);

 private:
  struct Block {
    std::uint64_t offset = 0;
    std::vector<std::byte> bytes;
  };

  sdk::File file_;
  std::uint64_t length_;
  Block newer_;
  Block older_;
};

}  // namespace zt::common
