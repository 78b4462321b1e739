// What a Vocabulary holds, and how to find a profile and its code in one.
#pragma once

#include <map>

#include "base/context.hpp"
#include "profiles/descriptor.hpp"

namespace zt {

// One entry's code, which is loaded when it is first needed.
class LazyCode {
 public:
  explicit LazyCode(ProfileEntry entry) : entry_(std::move(entry)) {}

  const ProfileEntry& entry() const { return entry_; }
  const ProfileCode& get() const {
    loading_.run([this] { code_ = entry_.load(); });
    return code_;
  }

 private:
  ProfileEntry entry_;
  Once loading_;
  mutable ProfileCode code_;
};

struct Profile {
  const std::string& id() const { return descriptor->id; }
  const LayoutSpec& layout() const;
  const TypeSpec& type() const { return descriptor->type; }

  // The struct with the first of `slots` that any code fills, or null.
  template <class Slots, class... Slot>
  const Slots* with(Slots ProfileCode::* kind, Slot... slots) const {
    for (const auto& lazy : code) {
      const Slots& found = lazy->get().*kind;
      if (((found.*slots != nullptr) || ...)) {
        return &found;
      }
    }
    return nullptr;
  }

  std::shared_ptr<const Descriptor> descriptor{};
  Claim claim{};
  // The library's own, for a type, and then at most one plugin's. The rules of both apply.
  std::vector<std::shared_ptr<const LazyCode>> code{};
};

struct Vocabulary::Impl {
  struct AliasTarget {
    std::string id;
    Claim claim;
  };

  void describe(Descriptor descriptor, const Claim& claim);
  // Gives the vocabulary a copy of its own, to be changed before anything shares it.
  static Impl& edit(Vocabulary& vocabulary);

  std::map<std::string, Profile, std::less<>> profiles;
  std::map<Alias, AliasTarget> aliases;
  std::string search_note;
};

const zt_plugin& core_types(const zt_host* host);

// "layout", "type" or "encoding".
std::string_view to_string(ProfileKind kind);

// These live as long as the vocabulary, or an unchanged copy of it.
// Null if there is none of that kind.
const Profile* find_profile(const Vocabulary& vocabulary, ProfileKind kind, std::string_view id);
// For a profile that a file names. Unsupported if there is none, saying where it was sought.
const Profile& require_profile(const Vocabulary& vocabulary, ProfileKind kind, std::string_view id);
// For one that a user names, perhaps by a short form. Ours win; any other tie is a misuse.
const Profile& choose_profile(const Vocabulary& vocabulary, ProfileKind kind,
                              std::string_view name);

bool names_profile(const Vocabulary& vocabulary, ProfileKind kind, std::string_view name);

// Unsupported: the profile is described, but nothing loaded can do `action` for it.
[[noreturn]] void fail_without_code(const Vocabulary& vocabulary, const Profile& profile,
                                    std::string_view action);

}  // namespace zt
