// Builds .zt files, good and bad, without the library's writers.
#pragma once

#include "base/digest.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "store/folder.hpp"
#include "support/testing.hpp"
#include "zt/cbor.hpp"

namespace zt::testing {

inline std::string unhex(std::string_view hex) {
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    bytes.push_back(static_cast<char>(std::stoi(std::string(hex.substr(at, 2)), nullptr, 16)));
  }
  return bytes;
}

inline std::string cbor_of(const Value& value) {
  CborWriter out;
  out.value(value);
  return std::move(out).finish();
}

// JSON with single quotes, and the tagged spellings of zt/value.hpp.
inline Value quoted(std::string json) {
  std::replace(json.begin(), json.end(), '\'', '"');
  return parse_json(json, Limits::trusted(), JsonTags::Exact);
}

struct Image {
  std::string manifest{};  // CBOR; empty for a data shard
  std::uint64_t manifest_offset = 16384;
  std::vector<std::pair<std::uint64_t, std::string>> blobs{};

  std::string bytes() const {
    const std::string magic = unhex("895a54320d0a1a0a");
    std::string file = magic;
    file.resize(manifest_offset);
    for (const auto& [offset, blob] : blobs) {
      file.replace(offset, blob.size(), blob);
    }
    const std::vector<std::uint64_t> footer = {manifest.empty() ? 0 : manifest_offset,
                                               manifest.size(),
                                               manifest.empty() ? 0 : xxh3(as_bytes(manifest)), 2};
    return file + manifest + bytes_of(footer) + magic;
  }
};

inline std::shared_ptr<const Store> in_memory(std::string bytes) {
  return locate_in_memory(std::move(bytes), "m.zt").store;
}

inline std::string xxh3_of(std::string_view bytes) {
  return digest_of(DigestAlgorithm::Xxh3, as_bytes(bytes));
}

}  // namespace zt::testing
