// One Zstandard frame (RFC 8878) at a time, on any thread.
#pragma once

#include "common/frames/frames.hpp"

namespace zt::frames {

struct ZstdSettings {
  int level = 1;
  bool checksum = false;
};

// Gives the frame's size, or nothing if `out` is too small.
std::optional<std::size_t> compress_zstd(Bytes bytes, const ZstdSettings& settings,
                                         MutableBytes out);

// Refuses anything but exactly one frame that fills `out`.
void decompress_zstd(Bytes frame, MutableBytes out);

}  // namespace zt::frames
