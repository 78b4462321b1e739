// Zip archives with the right lengths and checksums, whatever their members hold.
#pragma once

#include <fmt/format.h>
#include <zlib.h>

#include "support/damage.hpp"

namespace zt::testing {

using ZipMembers = std::vector<std::pair<std::string, std::string>>;  // names and contents

// A deflated member is one stored block, so it holds under 64 KiB. A wide archive gives its
// members' sizes as zip64 does.
inline std::string zip_archive(const ZipMembers& members, bool deflated, bool wide = false) {
  std::string body;
  std::string directory;
  for (const auto& [name, bytes] : members) {
    const std::string stored =
        deflated ? "\1" + little(bytes.size(), 2) + little(~bytes.size(), 2) + bytes : bytes;
    const auto sizes = [&, length = bytes.size()](std::size_t width) {
      return wide ? little(length, width) + little(stored.size(), width)
                  : little(stored.size(), width) + little(length, width);
    };
    const std::string extra = wide ? little(1, 2) + little(16, 2) + sizes(8) : "";
    const std::string fields =
        little(20, 4) + little(deflated ? 8 : 0, 6) +
        little(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()), 4) +
        (wide ? little(~0ULL, 8) : sizes(4)) + little(name.size(), 2) + little(extra.size(), 2);
    directory += fmt::format("PK\1\2{}{}{}{}{}{}", little(20, 2), fields, std::string(10, '\0'),
                             little(body.size(), 4), name, extra);
    body += fmt::format("PK\3\4{}{}{}{}", fields, name, extra, stored);
  }
  const auto summary = [&](std::size_t count_width, std::size_t width) {
    return little(members.size(), count_width) + little(members.size(), count_width) +
           little(directory.size(), width) + little(body.size(), width);
  };
  const std::string wide_end = "PK\6\6" + little(44, 8) + little(45, 4) + little(0, 8) +
                               summary(8, 8) + "PK\6\7" + little(0, 4) +
                               little(body.size() + directory.size(), 8) + little(1, 4);
  return body + directory + (wide ? wide_end : "") + "PK\5\6" + little(0, 4) + summary(2, 4) +
         little(0, 2);
}

}  // namespace zt::testing
