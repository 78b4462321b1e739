// What the providers of formats that are one file have in common.
#pragma once

#include "zt/sdk/provider.hpp"

namespace zt::common {

// Refuses a folder, which any provider gets when the caller names its format.
inline const sdk::File& file_of(const sdk::Input& input) {
  if (!input.file) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "it is a folder, and this format is a file; name the file");
  }
  return input.file;
}

// The name for a file's only tensor, where the format gives none: "embed.npy" holds "embed".
inline std::string stem_of(std::string_view file_name) {
  const std::size_t dot = file_name.rfind('.');
  return file_name.empty() ? "tensor"
                           : std::string(dot == 0 ? file_name : file_name.substr(0, dot));
}

}  // namespace zt::common
