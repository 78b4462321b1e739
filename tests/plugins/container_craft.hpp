// Tar archives, MessagePack and Zarr metadata, from their specifications.
#pragma once

#include <fmt/ranges.h>

#include <numeric>

#include "plugins/zip_craft.hpp"

namespace zt::testing {

// Names have under 100 bytes.
inline std::string tar_of(const ZipMembers& members) {
  std::string archive;
  for (const auto& [name, bytes] : members) {
    std::string header = name.substr(0, 99);
    header.resize(124);
    header += fmt::format("{:011o} {:011o} {:8}0", bytes.size(), 0, "");
    header.resize(257);
    header += std::string(
        "ustar\0"
        "00",
        8);
    header.resize(512);
    const auto add = [](unsigned sum, unsigned char byte) { return sum + byte; };
    header.replace(148, 6,
                   fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0U, add)));
    archive += header + bytes + std::string(-bytes.size() % 512, '\0');
  }
  return archive + std::string(1024, '\0');
}

namespace msgpack {

// With the 32-bit form of its count.
inline std::string head(char type, std::uint64_t count) {
  const std::string reversed = little(count, 4);
  return type + std::string(reversed.rbegin(), reversed.rend());
}
inline std::string number(std::uint64_t value) { return head('\xce', value); }
inline std::string text(const std::string& value) { return head('\xdb', value.size()) + value; }
inline std::string map(const ZipMembers& entries) {
  std::string bytes = head('\xdf', entries.size());
  for (const auto& [key, value] : entries) {
    bytes += text(key) + value;
  }
  return bytes;
}
// As Flax writes an array, or with `extension` 3 a NumPy scalar.
inline std::string array(const std::vector<std::uint64_t>& shape, const std::string& type,
                         const std::string& elements, char extension = 1) {
  std::string fields = "\x93" + head('\xdd', shape.size());
  for (const std::uint64_t size : shape) {
    fields += number(size);
  }
  fields += text(type) + head('\xc6', elements.size()) + elements;
  return head('\xc9', fields.size()) + extension + fields;
}

}  // namespace msgpack

// Of an array in one raw chunk.
inline std::string zarray(const std::vector<std::uint64_t>& shape, std::string_view dtype,
                          char order = 'C') {
  return fmt::format(
      R"({{"zarr_format":2,"shape":[{0}],"chunks":[{0}],"dtype":"{1}","order":"{2}",)"
      R"("fill_value":null,"filters":null,"compressor":null}})",
      fmt::join(shape, ","), dtype, order);
}

}  // namespace zt::testing
