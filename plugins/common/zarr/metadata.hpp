// The zarr.json of an array or a group, in Zarr version 3.
#pragma once

#include "common/strided.hpp"
#include "common/zarr/byte_codecs.hpp"
#include "common/zarr/data_type.hpp"

namespace zt::zarr {

using common::Extents;
using common::ExtentsView;

struct Sharding;

// A chain of codecs, folded: it transposes, then lays out bytes or a shard, then runs `filters`.
struct Codecs {
  Extents order;  // stored dimension d is the chunk's dimension order[d]
  Extents stored_shape;
  std::size_t swap_width = 1;  // above 1 if words of that width are big-endian
  std::shared_ptr<const Sharding> sharding;
  std::vector<const ByteCodec*> filters;

  // Whether a stored chunk is its elements, in row-major order and either byte order.
  bool is_raw() const;
};

struct Sharding {
  Extents chunk_shape;  // of the inner chunks
  Codecs codecs;
  Codecs index_codecs;  // of an offset and a length for each inner chunk
  std::uint64_t index_length = 0;
  bool index_at_end = true;
};

struct ArrayMetadata {
  const DataType* type = nullptr;
  Extents shape;
  Extents chunk_shape;
  std::string fill;  // one element
  Codecs codecs;
  std::uint64_t length = 0;  // in bytes
};

// Unsupported, naming the type, grid or codec, for an array that we cannot decode.
ArrayMetadata parse_array(const sdk::Value& json);
// `what` names the list in the error.
Extents parse_extents(const sdk::Value& json, std::string_view what);
sdk::Value extents_json(ExtentsView extents);

// An array as we write it: little-endian, filled with zeros, and with one compressor at most.
struct PlainArray {
  const DataType* type = nullptr;
  Extents shape;
  Extents chunk_shape;
  const ByteCodec* compressor = nullptr;
  Compression compression;
  sdk::Value dimension_names{};  // null for none
};

// What JSON cannot hold is tagged.
std::string array_text(const PlainArray& array, const sdk::Value& attributes);
sdk::Value group_json(const sdk::Value& attributes);

}  // namespace zt::zarr
