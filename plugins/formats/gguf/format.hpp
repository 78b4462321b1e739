// The constants of GGUF. A file is:
//
//   "GGUF" | version u32 | tensors N | keys N | key... | tensor... | padding | data
//   key:     name string | type u32 | value
//   tensor:  name string | rank u32 | dimension N..., innermost first | type u32 | offset u64
//   string:  length N | bytes                array:  type u32 | count N | value...
//
// N is a u64, or a u32 in version 1. An offset counts from the start of the data.
#pragma once

#include <array>

#include "zt/sdk/value.hpp"

namespace zt::gguf {

inline constexpr std::string_view magic = "GGUF";
inline constexpr std::uint32_t newest_version = 3;
inline constexpr std::uint64_t default_alignment = 32;
inline constexpr std::string_view default_name = "model.gguf";

inline constexpr std::string_view architecture_key = "general.architecture";
inline constexpr std::string_view alignment_key = "general.alignment";
inline constexpr std::string_view split_number_key = "split.no";
inline constexpr std::string_view split_tensors_key = "split.tensors.count";
inline constexpr std::string_view split_count_key = "split.count";

constexpr bool is_split_key(std::string_view key) {
  return key == split_number_key || key == split_tensors_key || key == split_count_key;
}

// The specification asks for a multiple of 8, and ggml for a power of two. Either will do.
constexpr bool is_alignment(std::uint64_t bytes) {
  return bytes != 0 && bytes <= UINT32_MAX && (bytes % 8 == 0 || std::has_single_bit(bytes));
}

struct ValueType {
  std::string_view name;
  zt_kind kind;
  std::size_t width;  // 0 where it varies
  bool is_signed = false;
};

// Indexed by the type's id.
inline constexpr std::array<ValueType, 13> value_types = {{{"u8", ZT_KIND_U8, 1},
                                                           {"i8", ZT_KIND_I8, 1, true},
                                                           {"u16", ZT_KIND_U16, 2},
                                                           {"i16", ZT_KIND_I16, 2, true},
                                                           {"u32", ZT_KIND_U32, 4},
                                                           {"i32", ZT_KIND_I32, 4, true},
                                                           {"f32", ZT_KIND_F32, 4},
                                                           {"bool", ZT_KIND_BOOL, 1},
                                                           {"string", ZT_KIND_TEXT, 0},
                                                           {"array", ZT_KIND_ARRAY, 0},
                                                           {"u64", ZT_KIND_U64, 8},
                                                           {"i64", ZT_KIND_I64, 8, true},
                                                           {"f64", ZT_KIND_F64, 8}}};

inline std::uint32_t value_type_id(zt_kind kind) {
  for (std::uint32_t id = 0; id < value_types.size(); ++id) {
    if (value_types[id].kind == (kind == ZT_KIND_BYTES ? zt_kind{ZT_KIND_TEXT} : kind)) {
      return id;
    }
  }
  sdk::fail(sdk::Remedy{"unset", "KEY"}, ZT_ERROR_UNSUPPORTED, "GGUF has no type for a value");
}

inline const ValueType& value_type(zt_kind kind) { return value_types[value_type_id(kind)]; }

// The names in this format's entry of the origin record. A tensor's own hint is its part's number.
namespace hint {
inline constexpr const char* version = "version";  // 2; version 1 is not written
inline constexpr const char* name = "name";        // of the file, or of a split once it is merged
inline constexpr const char* nested = "nested";    // keys whose untyped empty arrays hold arrays
inline constexpr const char* folded = "folded";  // by name, the stored shapes that are not the own
inline constexpr const char* parts = "parts";    // for each file, a map of the names below
inline constexpr const char* unpadded = "unpadded";  // nothing follows the last tensor or the table
inline constexpr const char* keys = "keys";          // of a part of a split, in order
inline constexpr const char* empty = "empty";        // the part had no tensors
}  // namespace hint

}  // namespace zt::gguf
