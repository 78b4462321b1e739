// Building a vocabulary, from the registry and from plugins' entries, and describing it.
#include "zt/vocabulary.hpp"

#include "base/value_storage.hpp"
#include "bridge/services.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"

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

std::shared_ptr<const Vocabulary::Impl> load_registry() {
  auto impl = std::make_shared<Vocabulary::Impl>();
  for (Descriptor& descriptor : registry_descriptors()) {
    impl->describe(std::move(descriptor), {});
  }
  for (const zt_logical_type* type : bridge::list_of(core_types(bridge::host_services()).types)) {
    add_bare_code(*impl, {.id = type->id,
                          .kind = ProfileKind::Type,
                          .has_data_rules = type->check != nullptr,
                          .load = [type] { return ProfileCode{.type = *type}; }});
  }
  return impl;
}

// An alias that another profile has taken over is no longer this one's.
Value aliases_of(const Vocabulary::Impl& impl, const Descriptor& descriptor) {
  std::map<std::string_view, std::string_view> first;
  for (const Alias& alias : descriptor.aliases) {
    const auto held = impl.aliases.find(alias);
    if (held != impl.aliases.end() && held->second.id == descriptor.id) {
      first.emplace(alias.first, alias.second);
    }
  }
  return Value::map({first.begin(), first.end()});
}

Value describe_part(const PartSpec& part) {
  return Value::map({{"name", part.name()},
                     {"dtype", part.dtype().empty() ? Value() : part.dtype(0)},
                     {"type", part.type().empty() ? Value() : part.type()},
                     {"block_bytes", Value::integer(part.block_bytes())}});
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

Impl& Vocabulary::Impl::edit(Vocabulary& vocabulary) {
  const auto copy = std::make_shared<Impl>(vocabulary.impl());
  vocabulary.impl_ = copy;
  return *copy;
}

std::vector<std::string> add_profiles(Vocabulary& vocabulary,
                                      std::span<const ProfileEntry> entries) {
  if (entries.empty()) {
    return {};
  }
  Vocabulary extended = vocabulary;
  Impl& impl = Impl::edit(extended);
  auto ids = map_to_vector(entries, [&](const ProfileEntry& entry) {
    return entry.descriptor.empty() ? add_bare_code(impl, entry) : add_described(impl, entry);
  });
  vocabulary = extended;
  return ids;
}

void set_search_note(Vocabulary& vocabulary, std::string note) {
  Impl::edit(vocabulary).search_note = std::move(note);
}

Vocabulary::Vocabulary() {
  static const std::shared_ptr<const Impl> registry = load_registry();
  impl_ = registry;
}

std::vector<std::string> Vocabulary::ids() const {
  return map_to_vector(impl_->profiles, [](const auto& entry) { return entry.first; });
}

Value Vocabulary::describe(std::string_view id) const {
  const auto found = impl_->profiles.find(id);
  if (found == impl_->profiles.end()) {
    return {};
  }
  const Descriptor& descriptor = *found->second.descriptor;
  std::vector<Value::Entry> entries = {{"id", id},
                                       {"kind", to_string(descriptor.kind)},
                                       {"summary", descriptor.message->summary()},
                                       {"aliases", aliases_of(*impl_, descriptor)}};
  if (descriptor.kind == ProfileKind::Type) {
    entries.emplace_back("dtype", to_string(descriptor.type.dtype));
    entries.emplace_back("bits", Value::integer(descriptor.type.bits));
  } else if (const LayoutSpec& layout = found->second.layout(); layout.block_elements() != 0) {
    entries.emplace_back("block_elements", Value::integer(layout.block_elements()));
    entries.emplace_back("parts", map_to_array(layout.parts(), describe_part));
  }
  if (descriptor.kind == ProfileKind::Layout) {
    entries.emplace_back("attributes", fixed_attributes(*this, id));
  }
  return Value::map(std::move(entries));
}

Value Vocabulary::describe_alias(std::string_view format, std::string_view alias) const {
  const auto found = impl_->aliases.find(Alias(format, alias));
  return found != impl_->aliases.end() ? describe(found->second.id) : Value();
}

}  // namespace zt
