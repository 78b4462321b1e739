// Writes a header as the safetensors package does, or as the file's own writer did.
#pragma once

#include "zt/sdk/tensor.hpp"

namespace zt::safetensors {

// The hints that serialize a header as `text` does, padding included. They are null where it is
// usual. `content` is that text, parsed and checked.
sdk::Value::Entries describe_formatting(std::string_view text, const sdk::Value& content);

struct HeaderEntry {
  const sdk::Tensor* tensor;
  std::string_view dtype;
  std::uint64_t begin;
};

// All that precedes the data. `hints` is the file's map of them, or null.
std::string serialize_header(const sdk::Value::Entries& metadata,
                             std::span<const HeaderEntry> entries, const sdk::Value& hints);

}  // namespace zt::safetensors
