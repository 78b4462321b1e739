// Serializes a header: little-endian, version 2 or 3.
#pragma once

#include "gguf/header.hpp"

namespace zt::gguf {

// All of a file up to the end of its table. Every number in `keys` has a width.
std::string encode_header(std::uint32_t version, const sdk::Value::Entries& keys,
                          std::span<const TableEntry> table);

}  // namespace zt::gguf
