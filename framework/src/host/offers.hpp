// What one plugin offers, read from its summary, with code that is loaded on first use.
#pragma once

#include <array>

#include "host/module.hpp"
#include "host/registry.hpp"
#include "profiles/offer.hpp"

namespace zt::host {

struct Offers {
  std::vector<ProviderOffer> providers{};
  std::vector<SinkOffer> sinks{};
  std::vector<StoreOffer> stores{};
};

Offers offers_of(const std::shared_ptr<const Module>& module);

// The summary's lists of profiles, in the order that profiles_of() takes them. Types come first,
// since a layout may be made of them.
inline constexpr std::array<std::string_view, 3> profile_lists = {"types", "layouts", "encodings"};

std::vector<ProfileOffer> profiles_of(const std::shared_ptr<const Module>& module, bool overrides);

}  // namespace zt::host
