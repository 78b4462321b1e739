// The members of a zip archive, as PyTorch and NumPy write them: stored or deflated, zip64 too.
#pragma once

#include "common/stored_array.hpp"
#include "zt/sdk/job.hpp"
#include "zt/sdk/option.hpp"

namespace zt::common {

inline constexpr std::string_view zip_magic = "PK\x03\x04";
inline constexpr std::string_view empty_zip_magic = "PK\x05\x06";

struct ZipMember {
  std::string name;
  StoredBytes bytes;  // once inflated
};

// `crc`, which a provider that uses this must declare.
sdk::Option zip_option();

// In the archive's order, without folders. Refuses encryption, other methods and a repeated name.
std::vector<ZipMember> zip_members(const sdk::Job& job, const sdk::File& file);
// The same for an archive that is a range of a file.
std::vector<ZipMember> zip_members(const sdk::Job& job, const StoredBytes& all);

// The stored member that a file starts with, by its own header. The directory may leave it out.
ZipMember first_zip_member(const sdk::Job& job, const sdk::File& file);

// Tells formats apart, even in an archive that is cut short. Empty for a file that is no zip.
std::string first_zip_name(const sdk::File& file);

}  // namespace zt::common
