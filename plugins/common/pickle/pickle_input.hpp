// The bytes of a pickle, whose length is not known until it ends.
#pragma once

#include "common/pickle/pickle.hpp"

namespace zt::pickle {

// What a call gives lives until the next one. Only bytes that are not skipped count as metadata.
class PickleInput {
 public:
  PickleInput(const sdk::Job& job, const common::StoredBytes& bytes) : job_(job), bytes_(bytes) {}

  std::uint64_t position() const { return position_; }
  bool is_located() const { return !bytes_.stream; }

  std::string_view take(std::uint64_t count) {
    if (count > ahead_.size()) {
      require(count);
      job_.check_limit(ZT_LIMIT_STRING_BYTES, count, "a string in the pickle");
      fill(count);
    }
    const std::string_view taken = ahead_.substr(0, count);
    ahead_.remove_prefix(count);
    position_ += count;
    return taken;
  }

  std::uint64_t number(std::size_t width) { return common::little_endian(take(width)); }

  common::StoredBytes skip(std::uint64_t count) {
    require(count);
    common::StoredBytes passed = bytes_.after(position_).first(count);
    ahead_.remove_prefix(std::min<std::uint64_t>(count, ahead_.size()));
    position_ += count;
    skipped_ += count;
    next_read_ = first_read;
    return passed;
  }

  // Without the newline. Nothing, and no move, if the line is longer than a name may be.
  std::optional<std::string_view> short_line() {
    if (ahead_.find('\n') == std::string_view::npos) {
      fill(longest_name + 1);
    }
    const std::size_t end = ahead_.find('\n');
    return end <= longest_name ? std::optional(take(end + 1).substr(0, end)) : std::nullopt;
  }

  std::string_view line() {
    const std::optional<std::string_view> text = short_line();
    if (!text) {
      require(longest_name + 1);
      fail_pickle("the line from byte ", position_, " is too long");
    }
    return *text;
  }

  // Gives it without the newline.
  common::StoredBytes skip_line() {
    const common::StoredBytes start = bytes_.after(position_);
    std::uint64_t length = 0;
    for (; ahead_.find('\n') == std::string_view::npos; fill(largest_read)) {
      require(ahead_.size() + 1);
      length += skip(ahead_.size()).length;
    }
    length += skip(ahead_.find('\n')).length;
    take(1);
    return start.first(length);
  }

 private:
  static constexpr std::uint64_t first_read = 2U << 10;
  static constexpr std::uint64_t largest_read = 256U << 10;

  void require(std::uint64_t count) const {
    if (count > bytes_.length - position_) {
      fail_pickle("it ends early, after ", bytes_.length, " bytes; download the file again");
    }
  }

  void fill(std::uint64_t count) {
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, position_ - skipped_, "the pickle");
    buffer_ =
        std::string(ahead_) + bytes_.text(position_ + ahead_.size(), std::max(count, next_read_));
    ahead_ = buffer_;
    next_read_ = std::min(4 * next_read_, largest_read);
  }

  sdk::Job job_;
  const common::StoredBytes& bytes_;
  std::uint64_t position_ = 0;
  std::uint64_t skipped_ = 0;
  std::uint64_t next_read_ = first_read;
  std::string buffer_;
  std::string_view ahead_;
};

}  // namespace zt::pickle
