// The ids of a repository's objects. Each kind is its own type, so that none is taken for another.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace zt::icechunk {

// Crockford's base 32, in upper case, with zero bits to fill the last digit.
std::string to_base32(std::span<const std::uint8_t> bytes);
// False unless `text` encodes exactly that many bytes. Either case is accepted.
bool from_base32(std::string_view text, std::span<std::uint8_t> bytes);
void fill_randomly(std::span<std::uint8_t> bytes);

template <class Kind, std::size_t Size>
struct ObjectId {
  std::array<std::uint8_t, Size> bytes{};

  static ObjectId random() {
    ObjectId id;
    fill_randomly(id.bytes);
    return id;
  }
  static std::optional<ObjectId> parse(std::string_view text) {
    ObjectId id;
    return from_base32(text, id.bytes) ? std::optional(id) : std::nullopt;
  }
  std::string text() const { return to_base32(bytes); }

  auto operator<=>(const ObjectId&) const = default;
};

using SnapshotId = ObjectId<struct SnapshotKind, 12>;
using ManifestId = ObjectId<struct ManifestKind, 12>;
using ChunkId = ObjectId<struct ChunkKind, 12>;
using NodeId = ObjectId<struct NodeKind, 8>;

// 1CECHNKREP0F1RSTCMT0, the empty snapshot that a repository starts from.
inline constexpr SnapshotId first_snapshot = {
    {0x0b, 0x1c, 0xc8, 0xd6, 0x78, 0x75, 0x80, 0xf0, 0xe3, 0x3a, 0x65, 0x34}};

// Where each object is, under the repository's root.
inline constexpr std::string_view repo_info_file = "repo";
inline std::string file_of(const SnapshotId& id) { return "snapshots/" + id.text(); }
inline std::string file_of(const ManifestId& id) { return "manifests/" + id.text(); }
inline std::string file_of(const ChunkId& id) { return "chunks/" + id.text(); }
inline std::string log_file_of(const SnapshotId& id) { return "transactions/" + id.text(); }

}  // namespace zt::icechunk
