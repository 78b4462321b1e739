// The members of a tar archive that is not compressed.
#pragma once

#include "common/stored_array.hpp"
#include "zt/sdk/job.hpp"

namespace zt::common {

inline constexpr std::string_view tar_magic = "ustar";
inline constexpr std::uint64_t tar_magic_offset = 257;

struct TarMember {
  std::string name;  // without a leading "./"
  StoredBytes bytes;
};

// In the archive's order, without folders. Refuses an archive that is cut short, a repeated name,
// and a member that is neither a plain file nor a hard link to one.
std::vector<TarMember> tar_members(const sdk::Job& job, const sdk::File& file);

}  // namespace zt::common
