#include "host/roster.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "host/summary.hpp"

namespace zt::host {
namespace {

// The library reads and writes this format, and opens this scheme, by itself.
constexpr std::string_view own_format = "zt";
constexpr std::string_view own_scheme = "file";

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
      fail(ErrorKind::Plugin,
           "both {} and {} claim the {} '{}'; remove one, or choose one with --plugin",
           holder->file, claim.file, what, claim.name);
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

  std::vector<std::string> ids = add_offers(vocabulary, profiles_of(module, chosen));
  take_claims(offers.providers, std::move(claims.providers), chosen);
  take_claims(offers.sinks, std::move(claims.sinks), chosen);
  take_claims(offers.stores, std::move(claims.stores), chosen);
  members.push_back({module, chosen, std::move(ids)});
}

}  // namespace zt::host
