// The records and constants of the zip format, as PKWARE's APPNOTE has them.
#pragma once

#include "common/zip.hpp"

namespace zt::common::zip {

struct Layout {
  std::string_view signature;
  std::size_t length;  // of the fixed fields
  std::string_view what;
};

inline constexpr Layout local_header{zip_magic, 30, "a zip member's header"};
inline constexpr Layout directory_entry{"PK\x01\x02", 46, "the zip directory"};
inline constexpr Layout directory_end{empty_zip_magic, 22, "the end of the zip directory"};
inline constexpr Layout zip64_locator{"PK\x06\x07", 20, "the zip64 locator"};
inline constexpr Layout zip64_end{"PK\x06\x06", 56, "the end of the zip64 directory"};
inline constexpr std::string_view descriptor_signature = "PK\x07\x08";

inline constexpr std::uint64_t see_zip64 = 0xffffffff;
inline constexpr std::uint64_t zip64_extra_id = 1;
inline constexpr std::uint64_t method_stored = 0;
inline constexpr std::uint64_t method_deflated = 8;
inline constexpr std::uint64_t flag_encrypted = 1;
inline constexpr std::uint64_t flag_descriptor = 8;  // the CRC and the sizes follow the bytes
inline constexpr std::uint64_t flag_utf8 = 0x800;

// PyTorch aligns each member with an extra field of this id.
inline constexpr std::string_view padding_id = "FB";
inline constexpr std::uint64_t padding_unit = 64;

}  // namespace zt::common::zip
