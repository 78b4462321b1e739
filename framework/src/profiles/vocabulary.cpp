#include "zt/vocabulary.hpp"

#include "base/containers.hpp"
#include "base/value_storage.hpp"
#include "bridge/services.hpp"
#include "profiles/builtin/builtin.hpp"
#include "profiles/profile.hpp"
#include "profiles/rules.hpp"

namespace zt {
namespace {

template <class Slots>
ProfileEntry entry_for_code(const Slots& theirs, Slots ProfileCode::* member, ProfileKind kind) {
  ProfileCode code;
  const Slots& slots = code.*member = bridge::read_struct(&theirs);
  return {.id = slots.id,

          .kind = kind,
          .has_metadata_rules = code.layout.check != nullptr,
          .has_data_rules = code.layout.check_data != nullptr || code.type.check != nullptr,
          .load = [code] { return code; }};
}

std::shared_ptr<const Vocabulary::Impl> load_registry() {
  auto impl = std::make_shared<Vocabulary::Impl>();
  for (Descriptor& descriptor : registry_descriptors()) {
    impl->describe(std::move(descriptor), {});
  }
  const zt_plugin& plugin = builtin::enter(bridge::host_services());
  std::vector<ProfileEntry> entries;
  for (const zt_layout* layout : bridge::list_of(plugin.layouts)) {
    entries.push_back(entry_for_code(*layout, &ProfileCode::layout, ProfileKind::Layout));
  }
  for (const zt_logical_type* type : bridge::list_of(plugin.types)) {
    entries.push_back(entry_for_code(*type, &ProfileCode::type, ProfileKind::Type));
  }
  impl->add(entries);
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
  return Value::map(
      {{"name", part.name},
       {"dtype", part.dtypes.empty() ? Value() : to_string(part.dtypes.front())},
       {"type", part.type.empty() ? Value() : part.type},
       {"block_bytes", Value::integer(part.length == PartSpec::Length::Block ? part.bytes : 0)}});
}

}  // namespace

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
                                       {"summary", descriptor.summary},
                                       {"aliases", aliases_of(*impl_, descriptor)}};
  if (descriptor.kind == ProfileKind::Type) {
    entries.emplace_back("dtype", to_string(descriptor.type.dtype));
    entries.emplace_back("bits", Value::integer(descriptor.type.bits));
  } else if (descriptor.layout.block_elements != 0) {
    entries.emplace_back("block_elements", Value::integer(descriptor.layout.block_elements));
    entries.emplace_back("parts", map_to_array(descriptor.layout.parts, describe_part));
    entries.emplace_back("attributes", fixed_attributes(*this, id));
  }
  return Value::map(std::move(entries));
}

Value Vocabulary::describe_alias(std::string_view format, std::string_view alias) const {
  const auto found = impl_->aliases.find(Alias(format, alias));
  return found != impl_->aliases.end() ? describe(found->second.id) : Value();
}

}  // namespace zt
