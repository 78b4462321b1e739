// What surrounds the FlatBuffer in every file of metadata:
//
//   0          12                     36        37     38            39
//   | magic    | the writer's name    | version | type | compression | payload ...
#pragma once

#include "zt/sdk/job.hpp"

namespace zt::icechunk {

inline constexpr std::string_view magic =
    "ICE\xf0\x9f\xa7\x8a"
    "CHUNK";
// Version 2.1 is marked 2 as well.
inline constexpr std::uint8_t spec_version = 2;

enum class FileType : std::uint8_t { Snapshot = 1, Manifest = 2, TransactionLog = 4, RepoInfo = 6 };

// Aligned as FlatBuffers needs.
using Payload = std::vector<std::uint8_t>;

// Checks the header, and decompresses within the limit on metadata.
Payload unwrap(const sdk::Job& job, std::string_view file, FileType type);
std::string wrap(std::span<const std::uint8_t> payload, FileType type);

}  // namespace zt::icechunk
