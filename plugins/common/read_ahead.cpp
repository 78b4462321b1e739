#include "common/read_ahead.hpp"

#include <algorithm>

#include "zt/sdk/checked.hpp"

namespace zt::common {

sdk::Bytes ReadAhead::peek(std::uint64_t offset, std::uint64_t count) {
  if (offset >= length_) {
    return {};
  }
  count = std::min(count, length_ - offset);
  const auto holds = [&](const Block& block) {
    return offset >= block.offset && sdk::within(offset - block.offset, count, block.bytes.size());
  };
  if (!holds(newer_)) {
    if (!holds(older_)) {
      Block block{offset, {}};
      block.bytes.resize(std::min(std::max(count, block_length), length_ - offset));
      file_.read(offset, block.bytes);
      older_ = std::move(block);
    }
    std::swap(newer_, older_);
  }
  return sdk::Bytes(newer_.bytes).subspan(offset - newer_.offset, count);
}

}  // namespace zt::common
