// A Huffman-coded plane. Each quarter is a stream of its own, so that a core decodes four at once.
//
//   u8 lowest value | u8 highest value | 4 bits of length for each | 4 × u32 stream size | streams
//
// zstd has such a coder, but its stable interface always looks for matches first, which makes
// exponents larger, and its decoder takes two values from a look-up where this takes up to six.
#pragma once

#include "planes/prefix_code.hpp"

namespace zt::planes {

inline constexpr std::size_t stream_count = 4;
// The encoder may overwrite this many bytes after its result.
inline constexpr std::size_t huffman_slack = 8;

template <class Byte>
std::span<Byte> stream_share(std::span<Byte> plane, std::size_t stream) {
  const std::size_t first = plane.size() * stream / stream_count;
  return plane.subspan(first, (plane.size() * (stream + 1) / stream_count) - first);
}

// No less than encode_huffman gives, and at most three bytes more.
std::size_t huffman_size(const Histogram& counts, const CodeLengths& lengths);

// Gives the count of bytes written. `out` holds huffman_size() + huffman_slack.
std::size_t encode_huffman(Bytes plane, const CodeLengths& lengths, MutableBytes out);

// Takes any bytes, and refuses those that do not decode to exactly `plane`.
void decode_huffman(Bytes payload, MutableBytes plane);

}  // namespace zt::planes
