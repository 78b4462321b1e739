// Building a vocabulary, from the registry and from plugins' entries, and describing it.
#include "zt/vocabulary.hpp"

#include "base/value.hpp"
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

void add_code(Profile& profile, const std::shared_ptr<const Entry>& entry) {
  require_of_plugin(entry->kind == profile.descriptor->kind,
                    "{} is described as the kind '{}', but its code is of the kind '{}'",
                    profile.id(), to_string(profile.descriptor->kind), to_string(entry->kind));
  if (profile.code.empty() || profile.code.back()->file.empty()) {
    profile.code.push_back(entry);
  } else if (displaces(*entry, *profile.code.back(), profile.id())) {
    profile.code.back() = entry;
  }
}

// Gives its id.
std::string add_profile(Impl& impl, const Entry& given) {
  const auto entry = std::make_shared<const Entry>(given);
  std::string id = given.name;
  if (const std::string text = text_of(given.summary["descriptor"]); !text.empty()) {
    Descriptor descriptor = parse_descriptor(text);
    require_of_plugin(id.empty() || id == descriptor.id, "the profile {} has the descriptor of {}",
                      id, descriptor.id);
    id = descriptor.id;
    require_of_plugin(is_namespaced(id), "the id '{}' must have the form vendor.name/1", id);
    if (!impl.profiles.contains(id) || displaces(given, *impl.profiles.at(id).owner, id)) {
      impl.describe(std::move(descriptor), entry);
    }
  }
  require_of_plugin(impl.profiles.contains(id),
                    "there is code for '{}', but nothing describes it; give a descriptor", id);
  // Code that was written for one descriptor is not safe under another that overrides it.
  if (Profile& profile = impl.profiles.at(id);
      given.slots && (given.chosen || !profile.owner->chosen)) {
    add_code(profile, entry);
  }
  return id;
}

std::shared_ptr<const Vocabulary::Impl> load_registry() {
  auto impl = std::make_shared<Vocabulary::Impl>();
  const auto library = std::make_shared<const Entry>();
  for (Descriptor& descriptor : registry_descriptors()) {
    impl->describe(std::move(descriptor), library);
  }
  for (const zt_logical_type* type : bridge::list_of(core_types(bridge::host_services()).types)) {
    const Value traits = Value::map({{"data_rules", Value::boolean(type->check != nullptr)}});
    add_profile(*impl, {.name = type->id,
                        .kind = PluginKind::Type,
                        .summary = Value::map({{"traits", traits}}),
                        .slots = [type] { return type; }});
  }
  return impl;
}

// An alias that another profile has taken over is no longer this one's.
Value aliases_of(const Vocabulary::Impl& impl, const Descriptor& descriptor) {
  std::map<std::string_view, std::string_view> first;
  for (const Alias& alias : descriptor.aliases) {
    if (const auto held = impl.aliases.find(alias);
        held != impl.aliases.end() && held->second == descriptor.id) {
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

bool displaces(const Entry& challenger, const Entry& holder, std::string_view what) {
  if (challenger.chosen == holder.chosen) {
    fail({"plugin", "FILE"}, ErrorKind::Plugin,
         "both {} and {} claim {}; remove one, or choose one",
         holder.file.empty() ? "libzt" : holder.file, challenger.file, what);
  }
  return challenger.chosen;
}

void Vocabulary::Impl::describe(Descriptor descriptor, const std::shared_ptr<const Entry>& owner) {
  const std::string id = descriptor.id;
  if (profiles.contains(id)) {
    std::erase_if(aliases, [&](const auto& entry) { return entry.second == id; });
  }
  Profile& profile =
      profiles[id] = {std::make_shared<const Descriptor>(std::move(descriptor)), owner};
  for (const Alias& alias : profile.descriptor->aliases) {
    const auto [held, added] = aliases.try_emplace(alias, id);
    if (!added && displaces(*owner, *profiles.at(held->second).owner,
                            fmt::format("the {} type {}", alias.first, alias.second))) {
      held->second = id;
    }
  }
}

Impl& Vocabulary::Impl::edit(Vocabulary& vocabulary) {
  const auto copy = std::make_shared<Impl>(vocabulary.impl());
  vocabulary.impl_ = copy;
  return *copy;
}

std::vector<std::string> add_profiles(Vocabulary& vocabulary, std::span<const Entry> entries) {
  if (entries.empty()) {
    return {};
  }
  Vocabulary extended = vocabulary;
  auto ids = map_to_vector(entries, std::bind_front(add_profile, std::ref(Impl::edit(extended))));
  vocabulary = extended;
  return ids;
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
  if (descriptor.kind == PluginKind::Type) {
    entries.emplace_back("dtype", to_string(descriptor.type.dtype));
    entries.emplace_back("bits", Value::integer(descriptor.type.bits));
  } else if (const LayoutSpec& layout = found->second.layout(); layout.block_elements() != 0) {
    entries.emplace_back("block_elements", Value::integer(layout.block_elements()));
    entries.emplace_back("parts", map_to_array(layout.parts(), describe_part));
  }
  if (descriptor.kind == PluginKind::Layout) {
    entries.emplace_back("attributes", fixed_attributes(*this, id));
  }
  return Value::map(std::move(entries));
}

Value Vocabulary::describe_alias(std::string_view format, std::string_view alias) const {
  const auto found = impl_->aliases.find(Alias(format, alias));
  return found != impl_->aliases.end() ? describe(found->second) : Value();
}

}  // namespace zt
