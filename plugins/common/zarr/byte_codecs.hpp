// Zarr's codecs from bytes to bytes: the compressors, and crc32c.
#pragma once

#include "zt/sdk/value.hpp"

namespace zt::zarr {

struct Compression {
  int level = 0;
  std::size_t width = 1;  // of an element
};

struct ByteCodec {
  std::string_view name;
  // Gives the number of bytes made. Malformed if they are damaged or do not fit.
  std::size_t (*decode)(sdk::Bytes stored, sdk::MutableBytes out) = nullptr;
  // The bytes that it adds, if that is always the same.
  std::optional<std::size_t> overhead{};

  // The rest is for the codecs that we write. `out` has encoded_bound() bytes.
  std::size_t (*encode)(sdk::Bytes bytes, sdk::MutableBytes out, const Compression&) = nullptr;
  sdk::Value (*configuration)(const Compression&) = nullptr;
  int lowest_level = 0;
  int highest_level = 0;
};

// Null if there is none.
const ByteCodec* find_byte_codec(std::string_view name);

// More than any codec makes of `size` bytes.
constexpr std::uint64_t encoded_bound(std::uint64_t size) { return size + (size / 4) + 4096; }

std::uint32_t crc32c(sdk::Bytes bytes);

}  // namespace zt::zarr
