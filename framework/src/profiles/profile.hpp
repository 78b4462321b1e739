// What a Vocabulary holds: descriptors, whose fields vocab-registry/profile.proto explains. And how
// to find a profile and its code in one.
#pragma once

#include <map>

#include "base/context.hpp"
#include "bridge/registry.hpp"

namespace zt {

// Protobuf's headers are heavy, so only the sources that read these include "profile.pb.h".
namespace registry {
class Layout;
class Part;
class Profile;
}  // namespace registry
using LayoutSpec = registry::Layout;
using PartSpec = registry::Part;

struct TypeSpec {
  DType dtype = DType::U8;
  std::uint64_t bits = 0;
  bool integral = false;
};

// A format, and what it calls a profile.
using Alias = std::pair<std::string, std::string>;

// The message, and what is needed to find it or to size an element.
struct Descriptor {
  std::string id{};
  std::vector<Alias> aliases{};
  PluginKind kind = PluginKind::Layout;
  TypeSpec type{};
  std::shared_ptr<const registry::Profile> message{};
};

// For the values of a sparse tensor, the name of the part that counts them; else empty.
const std::string& counted_by(const PartSpec& part);
// Whether a field of `by_row` is neither a number, nor "all", nor left out.
bool names_attribute(const std::string& quantity);

// Refuses a descriptor that contradicts itself. Errors are of the kind Plugin, but Unsupported for
// a required feature. Unless it is `strict`, a field that the schema lacks is a later version's.
Descriptor parse_descriptor(std::string_view text, bool strict = false);
// The entries of vocab-registry/.
std::vector<Descriptor> registry_descriptors();

struct Profile {
  const std::string& id() const { return descriptor->id; }
  const LayoutSpec& layout() const;
  const TypeSpec& type() const { return descriptor->type; }

  // Whether any code has the trait, which is known without loading it.
  bool has(std::string_view trait) const {
    return std::ranges::any_of(code, [&](const auto& entry) { return entry->has(trait); });
  }
  // The first code that fills any of these slots.
  template <class Slots, class... Function>
  std::optional<Slots> with(Function Slots::*... slots) const {
    for (const auto& entry : code) {
      if (const auto found = entry->load<Slots>(); ((found.*slots != nullptr) || ...)) {
        return found;
      }
    }
    return std::nullopt;
  }

  std::shared_ptr<const Descriptor> descriptor{};
  std::shared_ptr<const Entry> owner{};  // of the descriptor
  // The library's own, for a type, and then at most one plugin's. The rules of both apply.
  std::vector<std::shared_ptr<const Entry>> code{};
};

struct Vocabulary::Impl {
  void describe(Descriptor descriptor, const std::shared_ptr<const Entry>& owner);
  // Gives the vocabulary a copy of its own, to be changed before anything shares it.
  static Impl& edit(Vocabulary& vocabulary);

  std::map<std::string, Profile, std::less<>> profiles;
  std::map<Alias, std::string> aliases;  // to ids
  std::string search_note;  // ends a message about a missing plugin: where they were sought
};

// Adds all the entries of one plugin or none, and gives their ids. An id that another file has
// claimed is an error that names both files.
std::vector<std::string> add_profiles(Vocabulary& vocabulary, std::span<const Entry> entries);

const zt_plugin& core_types(const zt_host* host);

// "layout", "type" or "encoding".
std::string_view to_string(PluginKind kind);

// These live as long as the vocabulary, or an unchanged copy of it.
// Null if there is none of that kind.
const Profile* find_profile(const Vocabulary& vocabulary, PluginKind kind, std::string_view id);
// For a profile that a file names. Unsupported if there is none, saying where it was sought.
const Profile& require_profile(const Vocabulary& vocabulary, PluginKind kind, std::string_view id);
// For one that a user names, perhaps by a short form. Ours win; any other tie is a misuse.
const Profile& choose_profile(const Vocabulary& vocabulary, PluginKind kind, std::string_view name);

bool names_profile(const Vocabulary& vocabulary, PluginKind kind, std::string_view name);

// Unsupported: the profile is described, but nothing loaded can do `action` for it.
[[noreturn]] void fail_without_code(const Vocabulary& vocabulary, const Profile& profile,
                                    std::string_view action);

}  // namespace zt
