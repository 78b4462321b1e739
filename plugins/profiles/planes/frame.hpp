// One frame, without its checksum: a plane for each byte of the element, each stored in the way
// that suits it, then the bytes that make no whole element.
//
//   plane:  u8 method | u32 size | payload
#pragma once

#include "planes/split.hpp"

namespace zt::planes {

// The room that encode_frame needs for `length` bytes.
std::size_t frame_bound(Element element, std::size_t length);

// Gives the count of bytes written.
std::size_t encode_frame(Element element, sdk::Bytes bytes, sdk::MutableBytes out);

// Takes any bytes, and refuses those that do not decode to exactly `out`.
void decode_frame(Element element, sdk::Bytes stored, sdk::MutableBytes out);

}  // namespace zt::planes
