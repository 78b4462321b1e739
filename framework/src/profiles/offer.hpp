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

struct ProfileOffer {
  std::string id{};          // may be empty if there is a descriptor
  std::string descriptor{};  // empty: the code is for a profile that is described already
  std::string file{};        // for messages
  bool overrides = false;    // it may replace what another file gave
  // Of the code, where there is any.
  ProfileKind kind = ProfileKind::Layout;
  bool has_metadata_rules = false;      // zt_layout.check: opening a file then needs the code
  bool has_data_rules = false;          // zt_layout.check_data or zt_logical_type.check
  std::function<ProfileCode()> load{};  // empty for a descriptor alone; any thread may call it
};

// Adds all the offers of one plugin or none, and gives their ids. An id that another file has
// claimed is an error that names both files.
std::vector<std::string> add_offers(Vocabulary& vocabulary, std::span<const ProfileOffer> offers);

// Sets the sentence that ends a message about a missing profile: where plugins were sought.
void set_search_note(Vocabulary& vocabulary, std::string note);

}  // namespace zt
