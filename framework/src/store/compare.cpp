#include "store/compare.hpp"

#include <algorithm>
#include <cstring>

namespace zt {

bool same_content(const Location& a, const Location& b) {
  constexpr std::uint64_t piece = 256U << 10;
  if (a.length != b.length) {
    return false;
  }
  std::vector<std::byte> ours(std::min(piece, a.length));
  std::vector<std::byte> theirs(ours.size());
  for (std::uint64_t done = 0; done < a.length; done += piece) {
    const std::size_t count = std::min(piece, a.length - done);
    a.store->read(a.offset + done, {ours.data(), count});
    b.store->read(b.offset + done, {theirs.data(), count});
    if (std::memcmp(ours.data(), theirs.data(), count) != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace zt
