#include "host/offers.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "bridge/marshal.hpp"
#include "host/summary.hpp"

namespace zt::host {
namespace {

using ModulePtr = std::shared_ptr<const Module>;

template <class Slots>
using List = const Slots* const* zt_plugin::*;

template <class Slots>
Slots load_slots(const Module& module, List<Slots> list, std::size_t index) {
  try {
    return bridge::read_struct((module.load().*list)[index]);
  } catch (const Error& error) {
    fail(ErrorKind::Plugin, "the plugin {} is needed, but {}", module.path(), error.cause());
  }
}

template <class Slots>
std::vector<Offer<Slots>> offers(const ModulePtr& module, std::string_view key, List<Slots> list) {
  std::vector<Offer<Slots>> result;
  for (const Value& item : items_of(module->summary()[key])) {
    const std::size_t index = result.size();
    result.push_back({.name = text_of(item["name"]),
                      .file = module->path(),
                      .options = options_of(item["options"]),
                      .extensions = texts_of(item["extensions"]),
                      .load = [module, list, index] { return load_slots(*module, list, index); }});
  }
  return result;
}

std::vector<ProviderOffer> provider_offers(const ModulePtr& module) {
  std::vector<ProviderOffer> result;
  for (auto& offer : offers(module, "providers", &zt_plugin::providers)) {
    const Value item = module->summary()["providers"].item(result.size());
    std::vector<Magic> magics;
    for (const Value& magic : items_of(item["magics"])) {
      magics.push_back({magic["offset"].as_unsigned().value_or(0),
                        from_base64(text_of(magic["base64"])).value_or("")});
    }
    result.push_back(
        {std::move(offer), texts_of(item["markers"]), std::move(magics), flag_of(item["probe"])});
  }
  return result;
}

template <class Slots>
void add_profiles(std::vector<ProfileOffer>& result, const ModulePtr& module, std::string_view key,
                  ProfileKind kind, List<Slots> list, Slots ProfileCode::* member) {
  const std::vector<Value> items = items_of(module->summary()[key]);
  for (std::size_t index = 0; index < items.size(); ++index) {
    const Value& item = items[index];
    ProfileOffer& offer = result.emplace_back();
    offer.id = text_of(item["id"]);
    offer.descriptor = text_of(item["descriptor"]);
    offer.file = module->path();
    offer.kind = kind;
    offer.has_metadata_rules = flag_of(item["metadata_rules"]);
    offer.has_data_rules = flag_of(item["data_rules"]);
    if (flag_of(item["code"])) {
      offer.load = [module, list, member, index] {
        ProfileCode code;
        code.*member = load_slots(*module, list, index);
        return code;
      };
    }
  }
}

}  // namespace

Offers offers_of(const ModulePtr& module) {
  return {provider_offers(module), offers(module, "sinks", &zt_plugin::sinks),
          offers(module, "stores", &zt_plugin::stores)};
}

std::vector<ProfileOffer> profiles_of(const ModulePtr& module, bool overrides) {
  const auto& [types, layouts, encodings] = profile_lists;
  std::vector<ProfileOffer> result;
  add_profiles(result, module, types, ProfileKind::Type, &zt_plugin::types, &ProfileCode::type);
  add_profiles(result, module, layouts, ProfileKind::Layout, &zt_plugin::layouts,
               &ProfileCode::layout);
  add_profiles(result, module, encodings, ProfileKind::Encoding, &zt_plugin::encodings,
               &ProfileCode::encoding);
  for (ProfileOffer& offer : result) {
    offer.overrides = overrides;
  }
  return result;
}

}  // namespace zt::host
