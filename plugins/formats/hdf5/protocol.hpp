// What the plugin and hdf5-helper say to each other over a socket.
//
//   plugin                      helper
//   a request        ───────▶
//                    ◀───────   ReadFile         any number of times
//   the bare bytes   ───────▶
//                    ◀───────   Reply or Failure
//
// The helper parses an untrusted file, so the plugin trusts nothing that it sends.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace zt::hdf5 {

enum class MessageKind : std::uint64_t {
  OpenFile,
  DescribeObject,
  ListGroup,
  CountChunks,
  LocateChunks,
  ReadBox,
  ReadFile,
  Reply,
  Failure,     // its body is the cause, as bare text
  OutOfMemory  // a failure with no body
};

struct MessageHeader {
  MessageKind kind;
  std::uint64_t length;  // of the body
};

using Address = std::uint64_t;  // of an object's header
using Numbers = std::vector<std::uint64_t>;
using Shape = std::optional<Numbers>;  // none for the null dataspace, which has not even a scalar

struct TypeInfo {
  std::string name;  // a dtype's, "bool", "complex64", "complex128", or a class such as "string"
  std::uint64_t size = 0;
  bool big_endian = false;
  static auto fields(auto& self) { return std::tie(self.name, self.size, self.big_endian); }
};

struct AttributeInfo {
  std::string name;
  TypeInfo type;  // half floats are widened to f32, since a value has no such kind
  Shape shape;
  std::string content{};  // numbers or strings, side by side; nothing for another type
  Numbers string_ends{};
  static auto fields(auto& self) {
    return std::tie(self.name, self.type, self.shape, self.content, self.string_ends);
  }
};

struct FilterInfo {
  std::uint64_t id = 0;
  std::string name;
  bool available = false;
  std::uint64_t first_parameter = 0;
  static auto fields(auto& self) {
    return std::tie(self.id, self.name, self.available, self.first_parameter);
  }
};

enum class Storage { Compact, Contiguous, Chunked, External, Virtual };

struct DatasetInfo {
  Storage storage = Storage::Virtual;  // of a virtual dataset nothing else is known
  TypeInfo type{};
  Shape shape{};
  std::uint64_t offset = 0;        // if contiguous
  std::uint64_t stored_bytes = 0;  // if contiguous or compact
  Numbers chunk_shape{};
  std::vector<FilterInfo> filters{};  // in the order of writing
  bool edge_chunks_filtered = true;
  static auto fields(auto& self) {
    return std::tie(self.storage, self.type, self.shape, self.offset, self.stored_bytes,
                    self.chunk_shape, self.filters, self.edge_chunks_filtered);
  }
};

enum class ObjectKind { Group, Dataset, NamedType, Other };

struct ObjectInfo {
  ObjectKind kind = ObjectKind::Other;
  std::vector<AttributeInfo> attributes{};  // sorted by name
  DatasetInfo dataset{};
  static auto fields(auto& self) { return std::tie(self.kind, self.attributes, self.dataset); }
};

struct LinkInfo {
  std::string name;
  bool hard = false;
  std::optional<Address> target;  // none if it leads nowhere, or out of the file
  static auto fields(auto& self) { return std::tie(self.name, self.hard, self.target); }
};

struct ChunkLocation {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;           // 0 if it was never written, or its index is damaged
  std::uint64_t skipped_filters = 0;  // a bit for each
};

// The first request. The reply is the root group's Address.
struct OpenFile {
  static constexpr MessageKind kind = MessageKind::OpenFile;
  std::uint64_t length = 0;
  std::uint64_t metadata_limit = 0;
  static auto fields(auto& self) { return std::tie(self.length, self.metadata_limit); }
};

struct DescribeObject {
  static constexpr MessageKind kind = MessageKind::DescribeObject;
  using Reply = ObjectInfo;
  Address object = 0;
  static auto fields(auto& self) { return std::tie(self.object); }
};

struct ListGroup {
  static constexpr MessageKind kind = MessageKind::ListGroup;
  using Reply = std::vector<LinkInfo>;  // sorted by name
  Address object = 0;
  static auto fields(auto& self) { return std::tie(self.object); }
};

// Counts those that were written.
struct CountChunks {
  static constexpr MessageKind kind = MessageKind::CountChunks;
  using Reply = std::uint64_t;
  Address object = 0;
  static auto fields(auto& self) { return std::tie(self.object); }
};

// The reply is a bare array of ChunkLocation.
struct LocateChunks {
  static constexpr MessageKind kind = MessageKind::LocateChunks;
  Address object = 0;
  std::vector<Numbers> origins{};  // the index of each chunk's first element
  static auto fields(auto& self) { return std::tie(self.object, self.origins); }
};

// The reply is the bare elements: row-major, in the file's byte order.
struct ReadBox {
  static constexpr MessageKind kind = MessageKind::ReadBox;
  Address object = 0;
  Numbers start{};
  Numbers shape{};
  std::uint64_t decoded_bytes = 0;  // that must be in memory at once: a filtered chunk, or the box
  static auto fields(auto& self) {
    return std::tie(self.object, self.start, self.shape, self.decoded_bytes);
  }
};

// Sent as it lies in memory.
struct ReadFile {
  static constexpr std::uint64_t longest = 256U << 10;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

}  // namespace zt::hdf5
