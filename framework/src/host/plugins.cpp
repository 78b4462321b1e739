#include "zt/plugins.hpp"

#include "host/roster.hpp"

namespace zt {

struct Plugins::Impl {
  // Empty for the default set. Every Context starts with that one and many replace it, so it is
  // sought only when it is first asked for something.
  std::optional<host::Roster> roster;
};

const host::Roster& host::roster_of(const Plugins& plugins) {
  if (plugins.impl().roster) {
    return *plugins.impl().roster;
  }
  static const Roster found = discover({});
  return found;
}

Plugins::Plugins() : impl_(std::make_shared<const Impl>()) {}

Plugins::Plugins(const PluginOptions& options)
    : impl_(std::make_shared<const Impl>(Impl{host::discover(options)})) {}

const Vocabulary& Plugins::vocabulary() const { return host::roster_of(*this).vocabulary; }

Value Plugins::describe() const { return host::describe(host::roster_of(*this)); }

std::span<const ProviderOffer> providers(const Plugins& plugins) {
  return host::roster_of(plugins).offers.providers;
}

std::span<const SinkOffer> sinks(const Plugins& plugins) {
  return host::roster_of(plugins).offers.sinks;
}

std::span<const StoreOffer> stores(const Plugins& plugins) {
  return host::roster_of(plugins).offers.stores;
}

std::string search_note(const Plugins& plugins) { return host::roster_of(plugins).note; }

}  // namespace zt
