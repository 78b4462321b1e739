#include "host/roster.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "host/summary.hpp"

namespace zt::host {
namespace {

// The library reads and writes this format, and opens this scheme, by itself.
constexpr std::string_view own_format = "zt";
constexpr std::string_view own_scheme = "file";

[[noreturn]] void fail_claimed(std::string_view what, std::string_view name, std::string_view first,
                               std::string_view second) {
  fail(ErrorKind::Plugin,
       "the {} '{}' is claimed by both {} and {}; remove one, or name only the one that you want "
       "with --plugin",
       what, name, first, second);
}

// `may_replace(file)` says whether the new plugin overrides what that file gave.
template <class Item, class MayReplace>
void check_claims(const std::vector<Item>& held, const std::vector<Item>& claims,
                  std::string_view what, std::string_view reserved, MayReplace may_replace) {
  for (const Item& claim : claims) {
    if (claim.name == reserved) {
      fail(ErrorKind::Plugin, "the {} '{}' is the library's own", what, claim.name);
    }
    if (std::ranges::count(claims, claim.name, &Item::name) > 1) {
      fail(ErrorKind::Plugin, "it offers the {} '{}' twice", what, claim.name);
    }
    const auto holder = std::ranges::find(held, claim.name, &Item::name);
    if (holder != held.end() && !may_replace(holder->file)) {
      fail_claimed(what, claim.name, holder->file, claim.file);
    }
  }
}

template <class Item>
void take_claims(std::vector<Item>& held, std::vector<Item> claims, bool chosen) {
  for (Item& claim : claims) {
    std::erase_if(held, [&](const Item& item) { return item.name == claim.name; });
    held.insert(chosen ? held.begin() : held.end(), std::move(claim));
  }
}

// The vocabulary lets any chosen plugin override, but nothing says which of two should. One may
// still describe a profile for which the other has the code.
void check_chosen_profiles(const Member& first, std::span<const ProfileOffer> offers,
                           std::span<const std::string> ids) {
  const std::vector<ProfileOffer> held = profiles_of(first.module, true);
  for (std::size_t i = 0; i < offers.size(); ++i) {
    const auto same = std::ranges::find(first.profiles, ids[i]);
    if (same == first.profiles.end()) {
      continue;
    }
    const ProfileOffer& other = held[same - first.profiles.begin()];
    if ((other.load && offers[i].load) ||
        (!other.descriptor.empty() && !offers[i].descriptor.empty())) {
      fail_claimed("profile", ids[i], other.file, offers[i].file);
    }
  }
}

void check_features(const Module& module) {
  // Version 1 of the interface defines no feature.
  if (const auto features = texts_of(module.summary()["requires"]); !features.empty()) {
    fail(ErrorKind::Plugin,
         "it requires the feature '{}', which this host lacks; use a later ztconvert",
         features.front());
  }
}

}  // namespace

void Roster::admit(const std::shared_ptr<const Module>& module, bool chosen) {
  check_features(*module);
  const auto may_replace = [&](const std::string& file) {
    return chosen && std::ranges::none_of(members, [&](const Member& member) {
             return member.chosen && member.module->path() == file;
           });
  };
  Offers claims = offers_of(module);
  check_claims(offers.providers, claims.providers, "format", own_format, may_replace);
  check_claims(offers.sinks, claims.sinks, "format", own_format, may_replace);
  check_claims(offers.stores, claims.stores, "scheme", own_scheme, may_replace);

  Vocabulary widened = vocabulary;
  const std::vector<ProfileOffer> profiles = profiles_of(module, chosen);
  std::vector<std::string> ids;
  if (!profiles.empty()) {
    ids = add_offers(widened, profiles);
  }
  for (const Member& member : members) {
    if (chosen && member.chosen) {
      check_chosen_profiles(member, profiles, ids);
    }
  }

  vocabulary = std::move(widened);
  take_claims(offers.providers, std::move(claims.providers), chosen);
  take_claims(offers.sinks, std::move(claims.sinks), chosen);
  take_claims(offers.stores, std::move(claims.stores), chosen);
  members.push_back({module, chosen, std::move(ids)});
}

}  // namespace zt::host
