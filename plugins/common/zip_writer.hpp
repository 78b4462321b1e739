// Writes zip archives of stored members, aligned as PyTorch aligns them, in one pass from front to
// back: a member's CRC follows its bytes.
#pragma once

#include "zt/sdk/sink.hpp"

namespace zt::common {

inline constexpr std::size_t longest_zip_name = 0xffff;

struct NewZipMember {
  std::string name;
  std::string head{};
  std::optional<std::size_t> tensor{};  // whose one part follows the head
  // If not, the directory leaves it out, and it has no tensor. See first_zip_member.
  bool listed = true;
};
using NewZip = std::vector<NewZipMember>;

// For Output::add_file.
std::uint64_t zip_length(const sdk::Model& model, const NewZip& archive);

// During Sink::write. The archives are the output's files from `first_file` on.
void write_zips(const sdk::Model& model, const sdk::Output& output,
                std::span<const NewZip> archives, std::size_t first_file = 0);

}  // namespace zt::common
