// Plugins and hosts that were built from older and newer headers.
#include <cstring>

#include "bridge/registry.hpp"
#include "bridge/services.hpp"
#include "plugins/built.hpp"
#include "plugins/tray_entry.hpp"
#include "zt/convert.hpp"
#include "zt/sdk/plugin.hpp"

namespace zt::testing {
namespace {

// A copy of exactly `size` bytes, so that a sanitizer sees a read past it. What we do not know of
// it is not zero.
template <class Struct>
class Resized {
 public:
  Resized(Struct content, std::size_t size) : words_(size / sizeof(void*), ~std::uintptr_t{0}) {
    content.size = size;
    std::memcpy(words_.data(), &content, std::min(size, sizeof content));
  }
  const Struct* get() const { return list_[0]; }
  const Struct* const* list() const { return list_.data(); }

 private:
  std::vector<std::uintptr_t> words_;
  std::array<const Struct*, 2> list_{reinterpret_cast<const Struct*>(words_.data())};
};

struct Sizes {
  std::size_t plugin;
  std::size_t provider;
  std::size_t sink;
};

template <Sizes Size>
const zt_plugin* resized_tray(const zt_host* host) {
  zt_plugin tray = *tray_entry(host);
  static const Resized provider(*tray.providers[0], Size.provider);
  static const Resized sink(*tray.sinks[0], Size.sink);
  tray.providers = provider.list();
  tray.sinks = sink.list();
  static const Resized plugin(tray, Size.plugin);
  return plugin.get();
}

TEST_CASE("a plugin with shorter or longer structs works as any other") {
  constexpr Sizes shorter{offsetof(zt_plugin, layouts), offsetof(zt_provider, find_interface),
                          offsetof(zt_sink, write)};
  constexpr Sizes longer{sizeof(zt_plugin) + 64, sizeof(zt_provider) + 64, sizeof(zt_sink) + 64};
  for (const auto entry : {resized_tray<shorter>, resized_tray<longer>}) {
    const Scratch scratch;
    const Context context{.plugins = Plugins({.linked = {entry}, .search = false})};
    CHECK((require_entry(context.plugins, PluginKind::Sink, "tray").load<zt_sink>().write ==
           nullptr));
    const Source model({.tensors = {dense("t", {2}, DType::U16, "abcd")}}, context);
    convert(model, scratch.path("m.tray"), {.sync = false});
    CHECK(bytes_of(Source::open(scratch.path("m.tray"), {}, context).tensor("t").part()) == "abcd");
  }
}

void offer_nothing(sdk::Plugin& /*plugin*/) {}

TEST_CASE("the SDK tells a host of another major version its own, and uses none of its services") {
  zt_host host{};
  host.size = offsetof(zt_host, error);
  host.abi_major = ZT_ABI_MAJOR + 1;
  const zt_plugin* plugin = sdk::enter<offer_nothing>(&host, "new", "1");
  REQUIRE(plugin != nullptr);
  CHECK(plugin->abi_major == ZT_ABI_MAJOR);
  CHECK(plugin->name == nullptr);
}

TEST_CASE("the SDK declines a host that lacks services of version 1") {
  zt_host host = *bridge::host_services();
  host.size = offsetof(zt_host, output);
  CHECK(sdk::enter<offer_nothing>(&host, "new", "1") == nullptr);
  CHECK(sdk::enter<offer_nothing>(bridge::host_services(), "new", "1") != nullptr);
}

}  // namespace
}  // namespace zt::testing
