// Reads a file's header from front to back.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "zt/sdk/file.hpp"

namespace zt::sdk {

// A position in a file, with a buffer ahead of it. Passing the end of the file is Malformed, and is
// noticed before anything is allocated. The buffer is small and reused, since fresh memory costs
// more than reads do; for a remote file the host reads ahead.
class Cursor {
 public:
  explicit Cursor(File file, std::uint64_t position = 0)
      : file_(std::move(file)), length_(file_.length()) {
    skip(position);
  }

  const File& file() const { return file_; }
  std::uint64_t position() const { return position_; }
  std::uint64_t remaining() const { return length_ - position_; }

  // Fails unless the rest of the file can hold `count` items of `width` bytes.
  void require(std::uint64_t count, std::uint64_t width = 1) const {
    std::uint64_t bytes = 0;
    if (__builtin_mul_overflow(count, width, &bytes)) {
      fail_short(UINT64_MAX);
    }
    if (bytes > remaining()) {
      fail_short(bytes);
    }
  }

  void skip(std::uint64_t count) {
    require(count);
    position_ += count;
    ahead_ = ahead_.subspan(std::min<std::uint64_t>(count, ahead_.size()));
  }

  // The next bytes, which live until the next call that reads. They are held in memory, so check a
  // count from the file against the job's limits first.
  Bytes take(std::uint64_t count) {
    if (count > ahead_.size()) {
      fill(count);
    }
    const Bytes taken = ahead_.first(count);
    ahead_ = ahead_.subspan(count);
    position_ += count;
    return taken;
  }
  std::string_view text(std::uint64_t count) { return as_text(take(count)); }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Number read(std::endian order = std::endian::little) {
    std::array<std::byte, sizeof(Number)> raw{};
    std::memcpy(raw.data(), take(raw.size()).data(), raw.size());
    if (order != std::endian::native) {
      std::reverse(raw.begin(), raw.end());
    }
    return std::bit_cast<Number>(raw);
  }

 private:
  static constexpr std::uint64_t first_read = 64U << 10;
  static constexpr std::uint64_t largest_read = 256U << 10;

  void fill(std::uint64_t count) {
    require(count);
    const std::uint64_t size = std::min(std::max(count, next_read_), remaining());
    std::unique_ptr<std::byte[]> outgrown;
    if (size > capacity_) {
      outgrown = std::exchange(buffer_, std::make_unique_for_overwrite<std::byte[]>(size));
      capacity_ = size;
    }
    const MutableBytes all(buffer_.get(), size);
    if (!ahead_.empty()) {
      std::memmove(all.data(), ahead_.data(), ahead_.size());
    }
    ahead_ = all.first(ahead_.size());
    file_.read(position_ + ahead_.size(), all.subspan(ahead_.size()));
    ahead_ = all;
    next_read_ = std::min(next_read_ * 4, largest_read);
  }

  [[noreturn]] void fail_short(std::uint64_t count) const {
    const std::uint64_t needed = position_ + std::min(count, UINT64_MAX - position_);
    Error error(ZT_ERROR_MALFORMED,
                concat("the file has ", length_, " bytes and needs at least ", needed,
                       ": it is cut short or damaged, so download it again"));
    error.path = file_.path();
    error.offset = position_;
    throw Error(std::move(error));
  }

  File file_;
  std::uint64_t length_;
  std::uint64_t position_ = 0;
  std::uint64_t next_read_ = first_read;
  std::unique_ptr<std::byte[]> buffer_;
  std::uint64_t capacity_ = 0;
  Bytes ahead_;  // the part of the buffer from the position on
};

}  // namespace zt::sdk
