// How a folder of several models is described to the Safetensors sink, which writes it again.
#pragma once

#include <string>

namespace zt::common {

// An origin record is about one model. Each file has the whole folder's under the second key.
inline constexpr std::string_view origin_key = "ztconvert.origin";
inline constexpr std::string_view folders_origin_key = "../ztconvert.origin";

// Whether the key is about the file that has it, so that no two models share it.
inline bool is_files_key(std::string_view key) {
  return key == origin_key || key == "ztconvert.attachments";
}

// What the whole model calls an attribute that only the model in `folder` has.
inline std::string key_in_whole(const std::string& folder, const std::string& key) {
  return (folder.empty() && is_files_key(key) ? "./" : folder) + key;
}

}  // namespace zt::common

namespace zt::common::component_hint {

// In the sink's entry of the origin record: an array with a map of the names below for each model.
inline constexpr const char* all = "components";

inline constexpr const char* folder = "folder";  // it ends in '/', or is empty for the top
// Its attributes' keys, in order. The whole model has each as FOLDER + KEY, or else as KEY.
inline constexpr const char* keys = "keys";
inline constexpr const char* entry = "entry";  // its own, if it was in Safetensors
inline constexpr const char* stem = "stem";    // else what its weight file is to be called

}  // namespace zt::common::component_hint
