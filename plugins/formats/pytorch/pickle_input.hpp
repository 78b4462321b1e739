// The bytes of a pickle, whose length is not known until it ends.
#pragma once

#include "pytorch/pickle.hpp"

namespace zt::pytorch {

// What a call gives lives until the next one.
class PickleInput {
 public:
  PickleInput(const sdk::Job& job, const common::StoredBytes& bytes) : job_(job), bytes_(bytes) {}

  std::uint64_t position() const { return position_; }

  std::string_view take(std::uint64_t count) {
    if (count > ahead_.size()) {
      fill(count);
    }
    const std::string_view taken = ahead_.substr(0, count);
    ahead_.remove_prefix(count);
    position_ += count;
    return taken;
  }

  std::uint64_t number(std::size_t width) { return common::little_endian(take(width)); }

  std::string line() {
    std::string text;
    for (char c = take(1)[0]; c != '\n'; c = take(1)[0]) {
      text += c;
    }
    return text;
  }

 private:
  void fill(std::uint64_t count) {
    constexpr std::uint64_t block_length = 256U << 10;
    if (count > bytes_.length - position_) {
      fail_pickle("it ends early, after ", bytes_.length, " bytes; download the file again");
    }
    job_.check_limit(ZT_LIMIT_STRING_BYTES, count, "a string in the pickle");
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, position_ + count, "the pickle");
    buffer_ =
        std::string(ahead_) + bytes_.text(position_ + ahead_.size(), std::max(count, block_length));
    ahead_ = buffer_;
  }

  sdk::Job job_;
  const common::StoredBytes& bytes_;
  std::uint64_t position_ = 0;
  std::string buffer_;
  std::string_view ahead_;
};

}  // namespace zt::pytorch
