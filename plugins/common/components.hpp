// How a folder of several models is described to the Safetensors sink, which writes it again.
#pragma once

namespace zt::common::component_hint {

// In the sink's entry of the origin record: an array with a map of the names below for each model.
inline constexpr const char* all = "components";

inline constexpr const char* folder = "folder";  // it ends in '/', or is empty for the top
// Its attributes' keys, in order. The whole model has each as FOLDER + KEY, or else as KEY.
inline constexpr const char* keys = "keys";
inline constexpr const char* entry = "entry";  // its own, if it was in Safetensors
inline constexpr const char* stem = "stem";    // else what its weight file is to be called

}  // namespace zt::common::component_hint
