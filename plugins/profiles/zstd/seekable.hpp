// zt.zstd-seekable/1: independent zstd frames with checksums, then a seek table.
//
//   table:  u32 magic | u32 size of the rest | entries | u32 entry count | u8 flags | u32 magic
//   entry:  u32 stored size | u32 decoded size | u32 checksum, if the flags say so
#pragma once

#include "zt/sdk/encoding.hpp"

namespace zt::zstd {

inline constexpr std::uint32_t table_magic = 0x184D2A5E;
inline constexpr std::uint32_t footer_magic = 0x8F92EAB1;
inline constexpr std::size_t table_header_size = 8;
inline constexpr std::size_t entry_size = 8;
inline constexpr std::size_t footer_size = 9;

// Encodes a part of `length` bytes. Refuses a level or a frame length that is out of range.
std::unique_ptr<sdk::Encoder> make_encoder(std::uint64_t length, std::int64_t level,
                                           std::uint64_t frame_length);

// Checks the seek table now, and each frame when it is read.
std::unique_ptr<sdk::Reader> open(std::shared_ptr<const sdk::Reader> stored,
                                  std::uint64_t stored_length, std::uint64_t length);

}  // namespace zt::zstd
