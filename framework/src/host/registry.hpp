// What the plugins offer, known without loading them.
#pragma once

#include "base/options.hpp"
#include "zt/abi/plugin.h"

namespace zt {

// `Slots` is zt_provider, zt_sink or zt_store.
template <class Slots>
struct Offer {
  std::string name{};  // a format's name, or a store's scheme
  std::string file{};
  std::vector<OptionInfo> options{};
  std::vector<std::string> extensions{};
  // Loads the plugin if need be, from any thread, and gives its struct at the host's size.
  std::function<Slots()> load{};
};

struct Magic {
  std::uint64_t offset = 0;
  std::string bytes{};
};

struct ProviderOffer : Offer<zt_provider> {
  std::vector<std::string> markers{};
  std::vector<Magic> magics{};
  bool has_probe = false;
};
using SinkOffer = Offer<zt_sink>;
using StoreOffer = Offer<zt_store>;

// In search order, each name once. .zt is the library's own, and is not among them.
std::span<const ProviderOffer> providers(const Plugins& plugins);
std::span<const SinkOffer> sinks(const Plugins& plugins);
std::span<const StoreOffer> stores(const Plugins& plugins);

// Ends a "not found" message: the folders searched, and each rejected file with its reason.
std::string search_note(const Plugins& plugins);

}  // namespace zt
