// The container (specification, section 2): magic, aligned blobs and a footer.
#pragma once

#include "zt/store.hpp"

namespace zt {

constexpr std::string_view file_magic = "\x89ZT2\r\n\x1a\n";
constexpr std::uint64_t footer_length = 40;
constexpr std::uint64_t least_file_size = file_magic.size() + footer_length;
constexpr std::uint64_t alignment_floor = 4096;
constexpr std::uint64_t canonical_alignment = 65536;
constexpr std::uint64_t max_manifest_length = 1U << 30;

// Little-endian:  | offset 8 | length 8 | hash 8 | version 4 | reserved 4 | magic 8 |
// A data shard's offset, length and hash are zero.
struct Footer {
  std::uint64_t manifest_offset = 0;
  std::uint64_t manifest_length = 0;
  std::uint64_t manifest_hash = 0;
  std::uint32_t version = 2;
  std::uint32_t reserved = 0;
};

bool starts_like_zt(const Store& file);
// Applies every rule that needs only the two ends of the file.
Footer read_footer(const Store& file);
std::string encode_footer(const Footer& footer);

constexpr bool is_blob_offset(std::uint64_t offset) {
  return offset >= alignment_floor && offset % alignment_floor == 0;
}

std::uint64_t next_blob_offset(std::uint64_t end, std::uint64_t alignment);

}  // namespace zt
