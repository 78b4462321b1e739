// Reads a small JSON file of an input's folder.
#pragma once

#include "zt/sdk/file.hpp"
#include "zt/sdk/job.hpp"

namespace zt::common {

// Null for no file.
inline sdk::Value read_json(const sdk::Job& job, const sdk::File& file) {
  if (!file) {
    return {};
  }
  return sdk::in_file(file, [&] {
    job.check_limit(ZT_LIMIT_METADATA_BYTES, file.length(), "its size");
    std::string text(file.length(), '\0');
    file.read(0, std::as_writable_bytes(std::span(text)));
    return job.parse_json(text);
  });
}

}  // namespace zt::common
