#include "profiles/profile.hpp"

#include <array>

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace zt {
namespace {

struct KindWords {
  std::string_view name;
  std::string_view phrase;
  std::string_view option;
  std::string_view advice = "the list of plugins has those that there are";
};

constexpr std::array<KindWords, 3> kind_words = {
    {{"type", "a logical type", "cast",
      "choose f64, f32, f16, bf16 or an FP8 type such as f8_e4m3fn"},
     {"layout", "a layout", "quantize"},
     {"encoding", "an encoding", "encode"}}};

const KindWords& words(PluginKind kind) {
  return kind_words.at(static_cast<std::size_t>(kind) - static_cast<std::size_t>(PluginKind::Type));
}

std::string note_of(const Vocabulary& vocabulary) {
  const std::string& note = vocabulary.impl().search_note;
  return note.empty() ? note : "; " + note;
}

// "zt.zstd-seekable/1" may lose its vendor, its version, and what follows a hyphen in its name.
bool abbreviates(std::string_view name, std::string_view id) {
  const std::string_view local = id.substr(id.find('.') + 1);
  return name == id || name == local || name == id.substr(0, id.find('/')) ||
         name == local.substr(0, local.find('/')) ||
         name == local.substr(0, local.find_first_of("-/"));
}

// A layout's aliases are left out, being numbers.
bool is_type_alias(std::string_view name, const Descriptor& descriptor) {
  return descriptor.kind == PluginKind::Type &&
         std::ranges::any_of(descriptor.aliases,
                             [&](const Alias& alias) { return to_lower(alias.second) == name; });
}

std::vector<const Profile*> abbreviated_by(const Vocabulary& vocabulary, std::string_view name) {
  const std::string lower = to_lower(name);
  std::vector<const Profile*> found;
  for (const auto& [id, profile] : vocabulary.impl().profiles) {
    if (abbreviates(lower, to_lower(id)) || is_type_alias(lower, *profile.descriptor)) {
      found.push_back(&profile);
    }
  }
  return found;
}

}  // namespace

std::string_view to_string(PluginKind kind) { return words(kind).name; }

const Profile* find_profile(const Vocabulary& vocabulary, PluginKind kind, std::string_view id) {
  const auto& profiles = vocabulary.impl().profiles;
  const auto found = profiles.find(id);
  return found != profiles.end() && found->second.descriptor->kind == kind ? &found->second
                                                                           : nullptr;
}

const Profile& require_profile(const Vocabulary& vocabulary, PluginKind kind, std::string_view id) {
  const Profile* profile = find_profile(vocabulary, kind, id);
  if (profile == nullptr) {
    throw Error(ErrorKind::Unsupported,
                fmt::format("the {} '{}' is unknown, so it cannot be decoded{}", to_string(kind),
                            id, note_of(vocabulary)))
        .with_remedy("plugin", "FILE")
        .with_remedy("exclude", "GLOB");
  }
  return *profile;
}

bool names_profile(const Vocabulary& vocabulary, PluginKind kind, std::string_view name) {
  return std::ranges::any_of(abbreviated_by(vocabulary, name), [&](const Profile* profile) {
    return profile->descriptor->kind == kind;
  });
}

const Profile& choose_profile(const Vocabulary& vocabulary, PluginKind kind,
                              std::string_view name) {
  std::vector<const Profile*> found = abbreviated_by(vocabulary, name);
  if (found.empty()) {
    misuse({"plugin", "FILE"}, "there is no {} '{}' to {} to; {}{}", to_string(kind), name,
           words(kind).option, words(kind).advice, note_of(vocabulary));
  }
  prefer(found, [&](const Profile* profile) { return profile->id() == name; });
  prefer(found, [&](const Profile* profile) { return profile->descriptor->kind == kind; });
  prefer(found, [](const Profile* profile) { return profile->owner->file.empty(); });
  const Profile& first = *found.front();
  if (first.descriptor->kind != kind) {
    const KindWords& actual = words(first.descriptor->kind);
    misuse({std::string(actual.option), first.id()}, "{} is {}, not {}", first.id(), actual.phrase,
           words(kind).phrase);
  }
  if (found.size() > 1) {
    misuse("'{}' could mean {} or {}; give the whole id", name, first.id(), found[1]->id());
  }
  return first;
}

void fail_without_code(const Vocabulary& vocabulary, const Profile& profile,
                       std::string_view action) {
  fail({"plugin", "FILE"}, ErrorKind::Unsupported, "no plugin that is loaded can {} the {} {}{}",
       action, to_string(profile.descriptor->kind), profile.id(), note_of(vocabulary));
}

}  // namespace zt
