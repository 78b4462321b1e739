// What one GGUF file literally says.
#pragma once

#include "gguf/format.hpp"
#include "zt/sdk/file.hpp"
#include "zt/sdk/job.hpp"

namespace zt::gguf {

struct TableEntry {
  std::string name;
  std::vector<std::uint64_t> shape;  // outermost dimension first
  std::uint32_t type = 0;
  std::uint64_t offset = 0;
};

struct Header {
  sdk::File file;
  std::uint32_t version = newest_version;
  std::endian order = std::endian::little;
  sdk::Value keys;                  // a map, in the file's order
  std::vector<std::string> nested;  // see hint::nested
  std::vector<TableEntry> table;
  std::uint64_t end = 0;  // of the table
  std::uint64_t alignment = default_alignment;
};

Header parse_header(const sdk::Job& job, const sdk::File& file);

}  // namespace zt::gguf
