// The header-only C++ SDK. A plugin includes this in one source file, and defines its entry:
//
//   void describe(zt::sdk::Plugin& plugin) {
//     plugin.add(zt::sdk::Provider{.name = "acme", .extensions = {".acme"}, .open = open});
//   }
//   ZT_PLUGIN("acme", "1.0", describe)
#pragma once

#include "zt/sdk/encoding.hpp"
#include "zt/sdk/layout.hpp"
#include "zt/sdk/provider.hpp"
#include "zt/sdk/runtime.hpp"
#include "zt/sdk/sink.hpp"
#include "zt/sdk/store.hpp"

namespace zt::sdk {

class Plugin {
 public:
  using Describe = void (*)(Plugin&);

  Plugin(const zt_host* services, const char* name, const char* version, Describe describe) {
    detail::host_table.store(services, std::memory_order_release);
    describe(*this);
    descriptor_.abi_major = ZT_ABI_MAJOR;
    descriptor_.name = name;
    descriptor_.version = version;
    descriptor_.required_features = arena_.list(features_);
    descriptor_.providers = arena_.list(providers_);
    descriptor_.sinks = arena_.list(sinks_);
    descriptor_.layouts = arena_.list(layouts_);
    descriptor_.types = arena_.list(types_);
    descriptor_.encodings = arena_.list(encodings_);
    descriptor_.stores = arena_.list(stores_);
    descriptor_.transforms = arena_.list(transforms_);
    descriptor_.recipes = arena_.list(recipes_);
    descriptor_.runtimes = arena_.list(runtimes_);
  }

  void require(const char* feature) { features_.push_back(feature); }
  void add(const Provider& provider) { providers_.push_back(detail::lower(arena_, provider)); }
  void add(const Sink& sink) { sinks_.push_back(detail::lower(arena_, sink)); }
  void add(const Layout& layout) { layouts_.push_back(detail::lower(arena_, layout)); }
  void add(const LogicalType& type) { types_.push_back(detail::lower(arena_, type)); }
  void add(const Encoding& encoding) { encodings_.push_back(detail::lower(arena_, encoding)); }
  void add(const Store& store) { stores_.push_back(detail::lower(arena_, store)); }
  void add(const Transform& transform) { transforms_.push_back(detail::lower(arena_, transform)); }
  void add(const Recipe& recipe) { recipes_.push_back(detail::lower(arena_, recipe)); }
  void add(const Runtime& runtime) { runtimes_.push_back(detail::lower(arena_, runtime)); }

  const zt_plugin* descriptor() const { return &descriptor_; }

 private:
  detail::Arena arena_;
  Names features_;
  std::vector<const zt_provider*> providers_;
  std::vector<const zt_sink*> sinks_;
  std::vector<const zt_layout*> layouts_;
  std::vector<const zt_logical_type*> types_;
  std::vector<const zt_encoding*> encodings_;
  std::vector<const zt_store*> stores_;
  std::vector<const zt_transform*> transforms_;
  std::vector<const zt_recipe*> recipes_;
  std::vector<const zt_runtime*> runtimes_;
  zt_plugin descriptor_ = detail::sized<zt_plugin>();
};

// The body of an entry function. A program that links libzt can pass such a function to
// zt::PluginOptions::linked.
template <Plugin::Describe Describe>
const zt_plugin* enter(const zt_host* services, const char* name, const char* version) noexcept {
  if (services->abi_major != ZT_ABI_MAJOR) {
    // Enough for a host of another major version to say why it cannot use the plugin.
    static const zt_plugin bare = [] {
      auto result = detail::sized<zt_plugin>();
      result.abi_major = ZT_ABI_MAJOR;
      return result;
    }();
    return &bare;
  }
  if (!ZT_HAS(zt_host, services, output)) {
    return nullptr;
  }
  try {
    static const Plugin plugin(services, name, version, Describe);
    return plugin.descriptor();
  } catch (...) {
    return nullptr;
  }
}

}  // namespace zt::sdk

#define ZT_PLUGIN(name, version, describe)                               \
  extern "C" const zt_plugin* zt_plugin_entry(const zt_host* services) { \
    return ::zt::sdk::enter<describe>(services, name, version);          \
  }
