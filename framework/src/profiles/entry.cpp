#include "profiles/entry.hpp"

#include <algorithm>

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "profiles/profile.hpp"

namespace zt {
namespace {

using Impl = Vocabulary::Impl;

// "vendor.name/1". This keeps the core's ids, which have neither part, from being replaced.
bool is_namespaced(std::string_view id) {
  const std::size_t dot = id.find('.');
  const std::size_t slash = id.find('/');
  return dot != 0 && slash != std::string_view::npos && dot < slash && dot + 1 < slash &&
         slash + 1 < id.size() &&
         id.find_first_not_of("0123456789", slash + 1) == std::string_view::npos &&
         std::ranges::all_of(id, [](char c) { return c > ' ' && c <= '~'; });
}

void add_code(Profile& profile, const ProfileEntry& entry) {
  require_of_plugin(entry.kind == profile.descriptor->kind,
                    "{} is described as the kind '{}', but its code is of the kind '{}'",
                    profile.id(), to_string(profile.descriptor->kind), to_string(entry.kind));
  if (!profile.code.empty() && !profile.code.back()->entry().claim.file.empty()) {
    if (!displaces(entry.claim, profile.code.back()->entry().claim, profile.id())) {
      return;
    }
    profile.code.pop_back();
  }
  profile.code.push_back(std::make_shared<const LazyCode>(entry));
}

std::string add_described(Impl& impl, const ProfileEntry& entry) {
  Descriptor descriptor = parse_descriptor(entry.descriptor);
  std::string id = descriptor.id;
  require_of_plugin(entry.id.empty() || entry.id == id, "the profile {} has the descriptor of {}",
                    entry.id, id);
  require_of_plugin(is_namespaced(id), "the id '{}' must have the form vendor.name/1", id);
  const auto held = impl.profiles.find(id);
  if (held == impl.profiles.end() || displaces(entry.claim, held->second.claim, id)) {
    impl.describe(std::move(descriptor), entry.claim);
    if (entry.load) {
      add_code(impl.profiles.at(id), entry);
    }
  }
  return id;
}

std::string add_bare_code(Impl& impl, const ProfileEntry& entry) {
  const auto held = impl.profiles.find(entry.id);
  require_of_plugin(held != impl.profiles.end(),
                    "there is code for '{}', but nothing describes it; give a descriptor",
                    entry.id);
  // Code that was written for one descriptor is not safe under another that overrides it.
  const bool replaced = held->second.claim.overrides && !entry.claim.overrides;
  if (entry.load && !replaced) {
    add_code(held->second, entry);
  }
  return entry.id;
}

}  // namespace

bool displaces(const Claim& challenger, const Claim& holder, std::string_view what) {
  if (challenger.overrides == holder.overrides) {
    fail({"plugin", "FILE"}, ErrorKind::Plugin,
         "both {} and {} claim {}; remove one, or choose one",
         holder.file.empty() ? "libzt" : holder.file, challenger.file, what);
  }
  return challenger.overrides;
}

void Vocabulary::Impl::describe(Descriptor descriptor, const Claim& claim) {
  const std::string id = descriptor.id;
  if (profiles.contains(id)) {
    std::erase_if(aliases, [&](const auto& entry) { return entry.second.id == id; });
  }
  for (const Alias& alias : descriptor.aliases) {
    const auto [held, added] = aliases.try_emplace(alias, AliasTarget{id, claim});
    if (!added && displaces(claim, held->second.claim,
                            fmt::format("the {} type {}", alias.first, alias.second))) {
      held->second = {id, claim};
    }
  }
  profiles[id] = {std::make_shared<const Descriptor>(std::move(descriptor)), claim};
}

std::vector<std::string> Vocabulary::Impl::add(std::span<const ProfileEntry> entries) {
  return map_to_vector(entries, [&](const ProfileEntry& entry) {
    return entry.descriptor.empty() ? add_bare_code(*this, entry) : add_described(*this, entry);
  });
}

void Vocabulary::Impl::replace(Vocabulary& vocabulary, Impl impl) {
  vocabulary.impl_ = std::make_shared<const Impl>(std::move(impl));
}

std::vector<std::string> add_profiles(Vocabulary& vocabulary,
                                      std::span<const ProfileEntry> entries) {
  if (entries.empty()) {
    return {};
  }
  Impl impl = vocabulary.impl();
  std::vector<std::string> ids = impl.add(entries);
  Impl::replace(vocabulary, std::move(impl));
  return ids;
}

void set_search_note(Vocabulary& vocabulary, std::string note) {
  Impl impl = vocabulary.impl();
  impl.search_note = std::move(note);
  Impl::replace(vocabulary, std::move(impl));
}

}  // namespace zt
