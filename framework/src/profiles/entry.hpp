// How the host adds plugins' profiles to a vocabulary without loading their code.
#pragma once

#include <functional>

#include "zt/abi/profile.h"
#include "zt/vocabulary.hpp"

namespace zt {

enum class ProfileKind : std::uint8_t { Layout, Type, Encoding };

// A profile's struct at the host's size. Only the member of its kind is filled.
struct ProfileCode {
  zt_layout layout{};
  zt_logical_type type{};
  zt_encoding encoding{};
};

// Who gave a descriptor, an alias, code or anything else that a plugin offers.
struct Claim {
  std::string file{};      // empty for the library itself
  bool overrides = false;  // the user chose it, so it may replace what another file gave
};

// The one rule for clashes: whether `challenger` takes `what` from `holder`. The order in which
// they come makes no difference, and a tie is an error that names both files.
bool displaces(const Claim& challenger, const Claim& holder, std::string_view what);

struct ProfileEntry {
  std::string id{};          // may be empty if there is a descriptor
  std::string descriptor{};  // empty: the code is for a profile that is described already
  Claim claim{};

  // Of the code, where there is any.
  ProfileKind kind = ProfileKind::Layout;
  bool has_metadata_rules = false;      // zt_layout.check: opening a file then needs the code
  bool has_data_rules = false;          // zt_layout.check_data or zt_logical_type.check
  std::function<ProfileCode()> load{};  // empty for a descriptor alone; any thread may call it
};

// Adds all the entries of one plugin or none, and gives their ids. An id that another file has
// claimed is an error that names both files.
std::vector<std::string> add_profiles(Vocabulary& vocabulary,
                                      std::span<const ProfileEntry> entries);

// Sets the sentence that ends a message about a missing profile: where plugins were sought.
void set_search_note(Vocabulary& vocabulary, std::string note);

}  // namespace zt
