// ztconvert.planes/1, as docs/planes.md specifies it: frames with checksums, then a trailer.
#pragma once

#include "zt/sdk/encoding.hpp"

namespace zt::planes {

// Encodes a part of `length` bytes. Refuses a frame length that the format does not allow.
std::unique_ptr<sdk::Encoder> make_encoder(zt_dtype dtype, std::uint64_t length,
                                           std::uint64_t frame_length);

// Checks the trailer now, and each frame when it is read.
std::unique_ptr<sdk::Reader> open(std::shared_ptr<const sdk::Reader> stored,
                                  std::uint64_t stored_length, std::uint64_t length);

}  // namespace zt::planes
