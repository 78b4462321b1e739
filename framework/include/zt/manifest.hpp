// What one .zt file literally says: shard names, and offsets that nobody has resolved.
#pragma once

#include "zt/context.hpp"
#include "zt/shards.hpp"

namespace zt {

struct ManifestPart {
  std::string name = "data";
  DType dtype = DType::U8;
  std::string type{};   // a logical type's id, or empty
  std::string shard{};  // empty: the blob is in the manifest's own file
  std::uint64_t offset = 0;
  std::uint64_t length = 0;          // of the blob
  std::string encoding{};            // empty: the blob is raw
  std::uint64_t decoded_length = 0;  // where there is an encoding
  std::string digest{};              // of the decoded bytes, or empty

  bool operator==(const ManifestPart&) const = default;
};

struct ManifestObject {
  std::string name{};
  std::vector<std::uint64_t> shape{};
  std::string layout = "dense";
  Value attributes{};                 // a map, or null
  std::vector<ManifestPart> parts{};  // sorted by name

  bool operator==(const ManifestObject&) const = default;
};

struct ZT_API Manifest {
  Value attributes{};                     // a map, or null
  std::vector<Shard> shards{};            // sorted by name
  std::vector<ManifestObject> objects{};  // sorted by name

  // Null if there is none of that name.
  const ManifestObject* find_object(std::string_view name) const;
  const Shard* find_shard(std::string_view name) const;

  bool operator==(const Manifest&) const = default;
};

// Applies every rule of the specification that needs no tensor bytes, and opens no shard. Nothing
// for a data shard.
ZT_API std::optional<Manifest> read_manifest(const Store& file, const Context& context = {});

// Identifies the tensors, however they are placed, encoded or sharded. Unsupported if a part has no
// digest.
ZT_API std::string content_digest(const Manifest& manifest,
                                  DigestAlgorithm algorithm = DigestAlgorithm::Sha256);

// Each way in which a valid file departs from canonical form; empty if it is canonical. It reads
// the padding, and takes the parts' digests on trust.
ZT_API std::vector<std::string> canonical_violations(const Store& file,
                                                     const Context& context = {});

}  // namespace zt
