// What encodings made of independent frames share: ranged reading, scratch space and refusals.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "zt/sdk/tensor.hpp"

namespace zt::frames {

using sdk::Bytes;
using sdk::MutableBytes;

inline constexpr std::uint64_t max_frame_length = 16 << 20;

// Refuses stored bytes.
template <class... Pieces>
[[noreturn]] void malformed(const Pieces&... pieces) {
  sdk::Error error(ZT_ERROR_MALFORMED,
                   sdk::concat(pieces..., "; the file is damaged, so get a new copy"));
  error.rule = "Encoding";
  throw sdk::Error(std::move(error));
}

static_assert(std::endian::native == std::endian::little);

template <std::integral Integer>
Integer load(const std::byte* at) {
  Integer value = 0;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <std::integral Integer>
void store(std::byte* at, Integer value) {
  std::memcpy(at, &value, sizeof value);
}

template <std::integral Integer>
void append(std::string& out, Integer value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Removes the first `count` bytes from what is left of a frame, and gives them.
inline Bytes take(Bytes& rest, std::size_t count) {
  if (count > rest.size()) {
    malformed("is shorter than its contents");
  }
  return std::exchange(rest, rest.subspan(count)).first(count);
}

// A buffer that a thread keeps between frames, since fresh pages cost more than decoding does.
class Scratch {
 public:
  MutableBytes take(std::size_t size) {
    bytes_.resize(std::max(size, bytes_.size()));
    return {bytes_.data(), size};
  }

 private:
  std::vector<std::byte> bytes_;
};

// Where the frames are. All but the last decode to `frame_length` bytes, and the last to the rest.
struct FrameIndex {
  std::uint64_t length = 0;
  std::uint64_t frame_length = 0;
  std::vector<std::uint64_t> offsets{0};  // in the stored bytes: each frame's start, then the end

  std::size_t count() const { return offsets.size() - 1; }
  std::uint64_t decoded_length(std::size_t frame) const {
    return frame + 1 < count() ? frame_length : length - (frame * frame_length);
  }
};

// Serves a range by decoding the frames that it touches, and no others. The host keeps a frame
// that it reads in pieces.
class FrameReader : public sdk::Reader {
 public:
  FrameReader(std::shared_ptr<const sdk::Reader> stored, FrameIndex index)
      : stored_(std::move(stored)), index_(std::move(index)) {}

  void read(std::uint64_t offset, MutableBytes out) const final;
  std::uint64_t granule() const final { return index_.frame_length; }

  // No read reaches a frame without content, so this checks those.
  void check_empty_frames() const;

 private:
  // Fills all of `out`, or refuses with a cause that reads well after "frame 3 of 5 ".
  virtual void decode(std::size_t frame, Bytes stored, MutableBytes out) const = 0;

  void read_frame(std::size_t frame, MutableBytes out) const;

  std::shared_ptr<const sdk::Reader> stored_;
  FrameIndex index_;
};

std::vector<std::byte> read_range(const sdk::Reader& reader, std::uint64_t offset,
                                  std::size_t length);

}  // namespace zt::frames
