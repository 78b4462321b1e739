#include "common/frames/frames.hpp"

#include <algorithm>

namespace zt::frames {

void FrameReader::read(std::uint64_t offset, MutableBytes out) const {
  while (!out.empty()) {
    const std::size_t last = index_.count() - 1;
    const std::size_t frame =
        offset >= last * index_.frame_length ? last : offset / index_.frame_length;
    const std::size_t skip = offset - (frame * index_.frame_length);
    const std::size_t length = index_.decoded_length(frame);
    const std::size_t count = std::min(length - skip, out.size());
    if (count == length) {
      read_frame(frame, out.first(count));
    } else {
      const auto whole = std::make_unique_for_overwrite<std::byte[]>(length);
      read_frame(frame, {whole.get(), length});
      std::memcpy(out.data(), &whole[skip], count);
    }
    offset += count;
    out = out.subspan(count);
  }
}

void FrameReader::check_empty_frames() const {
  for (std::size_t frame = 0; frame < index_.count(); ++frame) {
    if (index_.decoded_length(frame) == 0) {
      read_frame(frame, {});
    }
  }
}

void FrameReader::read_frame(std::size_t frame, MutableBytes out) const {
  thread_local Scratch scratch;
  const MutableBytes stored = scratch.take(index_.offsets[frame + 1] - index_.offsets[frame]);
  stored_->read(index_.offsets[frame], stored);
  try {
    decode(frame, stored, out);
  } catch (sdk::Error& error) {
    error.cause = sdk::concat("frame ", frame + 1, " of ", index_.count(), " ", error.cause);
    throw;
  }
}

std::vector<std::byte> read_range(const sdk::Reader& reader, std::uint64_t offset,
                                  std::size_t length) {
  std::vector<std::byte> bytes(length);
  if (length != 0) {
    reader.read(offset, bytes);
  }
  return bytes;
}

}  // namespace zt::frames
