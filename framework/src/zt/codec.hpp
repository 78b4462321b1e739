// The container (specification, section 2), the manifest's schema (3) and the rules over it (3.6).
#pragma once

#include "zt/manifest.hpp"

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

constexpr std::size_t max_rank = 64;
// How deep in a manifest the value of an attribute lies.
constexpr unsigned file_attribute_depth = 2;
constexpr unsigned object_attribute_depth = 4;

// Applies the rules of CBOR, of the schema and of names.
Manifest parse_manifest(std::string_view bytes, const Limits& limits);
// Unsupported if it passes the specification's cap.
std::string encode_manifest(const Manifest& manifest);

// The rules of shapes, blobs and layouts. Local blobs must end by `data_end`.
void validate_object(const ManifestObject& object, const Manifest& manifest, std::uint64_t data_end,
                     const Vocabulary& vocabulary);
// Within each file, blobs are identical or disjoint.
void check_blob_overlap(const Manifest& manifest, const Footer& footer);

// As a catalog describes it. The parts have their offsets and stored lengths, but no store.
TensorInfo tensor_of(const ManifestObject& object);
// With its parts sorted, raw and not yet placed.
ManifestObject object_of(const TensorInfo& tensor);

// `what` is for the message: "tensor name", "part name" or "attribute key".
void check_zt_name(std::string_view name, std::string_view what);
// Of a map: its keys are names.
void check_attribute_keys(const Value& attributes);
void check_shard_name(std::string_view name);
void check_digest_syntax(std::string_view digest);
void check_shard(const Shard& shard);
void check_zt_shape(std::span<const std::uint64_t> shape);

// Unsupported, under the rule that a reader would apply, for names, shapes and values that no
// manifest can hold. Blobs and layouts are not looked at.
void check_storable(const ManifestObject& object);
void check_storable_attributes(const Value& file_attributes);

// The names that keep a file from being canonical.
std::vector<std::string> names_not_nfc(const Value& attributes,
                                       std::span<const ManifestObject> objects);

// The canonical alignment for 0. InvalidInput for one that no blob may have.
std::uint64_t choose_alignment(std::uint64_t wanted);

}  // namespace zt
