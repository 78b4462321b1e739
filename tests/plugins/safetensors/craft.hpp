// Builds Safetensors files by the specification.
#pragma once

#include "support/workbench.hpp"

namespace zt::testing {

// The header is taken as it is.
inline std::string framed(const std::string& header, const std::string& data) {
  return bytes_of(std::vector<std::uint64_t>{header.size()}) + header + data;
}

inline std::string padded(const std::string& header, const std::string& data) {
  return framed(header + std::string((8 - (header.size() % 8)) % 8, ' '), data);
}

// A file with a U8 tensor of shape [2] for each letter, which holds that letter twice.
inline std::string letters(std::string_view names,
                           const std::string& metadata = R"({"format":"pt"})") {
  std::string header = "{\"__metadata__\":" + metadata;
  std::string data;
  for (const char name : names) {
    header += std::string(",\"") + name + R"(":{"dtype":"U8","shape":[2],"data_offsets":[)" +
              std::to_string(data.size()) + "," + std::to_string(data.size() + 2) + "]}";
    data.append(2, name);
  }
  return padded(header + "}", data);
}

}  // namespace zt::testing
