// Checks the CRC of a stored zip member from the bytes that are being read anyway.
#pragma once

#include "common/stored_array.hpp"

namespace zt::common {

std::shared_ptr<const Checksum> zip_checksum(std::string name, const StoredBytes& member,
                                             std::uint32_t crc);

[[noreturn]] void fail_corrupt_member(const sdk::File& file, std::string_view name,
                                      std::string_view how);
inline constexpr std::string_view wrong_crc = "its CRC does not match";

}  // namespace zt::common
