// The constants of Safetensors. A file is:
//
//   length u64 | JSON header of that length, padded with spaces | data, which the tensors tile
//   {"__metadata__":{TEXT:TEXT},NAME:{"dtype":TEXT,"shape":[N...],"data_offsets":[BEGIN,END]}}
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace zt::safetensors {

inline constexpr std::string_view extension = ".safetensors";
inline constexpr std::string_view default_name = "model.safetensors";
inline constexpr std::string_view index_suffix = ".index.json";

inline constexpr std::uint64_t length_bytes = 8;
inline constexpr std::uint64_t largest_header = 100'000'000;
inline constexpr std::uint64_t header_alignment = 8;

inline constexpr std::string_view metadata_key = "__metadata__";
inline constexpr std::array<std::string_view, 3> fields = {"dtype", "shape", "data_offsets"};

// The names in this format's entry of the origin record. A tensor's own hint is the array
// [file, position in the header, position in the index], with null for the usual and cut after the
// last that is not.
namespace hint {
inline constexpr const char* files = "files";  // for each weight file, a map
inline constexpr const char* index = "index";  // a map, if there was one

// Of a weight file or the index.
inline constexpr const char* name = "name";
inline constexpr const char* style = "style";  // see JsonStyle

// Of a weight file.
inline constexpr const char* fields = "fields";            // their order in a tensor's entry
inline constexpr const char* metadata = "metadata";        // "{}" or "null", for having none
inline constexpr const char* metadata_at = "metadata_at";  // the entries before it; true for all
inline constexpr const char* alignment = "alignment";      // that the padding gives the data
inline constexpr const char* spaces = "spaces";            // of padding that aligns nothing
inline constexpr const char* keys = "keys";                // those of its metadata, in order
inline constexpr const char* own =
    "own";  // [key, the model's value, this shard's] where they differ

// Of the index.
inline constexpr const char* content = "content";  // as JSON, with null for the weight map
inline constexpr const char* totals = "totals";    // the true totals, for those that it misstates
}  // namespace hint

}  // namespace zt::safetensors
