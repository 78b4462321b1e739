// What the plugins offer, known without loading them.
#pragma once

#include "bridge/services.hpp"

namespace zt {

// host/summary.cpp has the table of these. Types come before layouts, which may be made of them.
enum class PluginKind : std::uint8_t {
  Provider,
  Sink,
  Store,
  Transform,
  Recipe,
  Runtime,
  Type,
  Layout,
  Encoding,
};

// One item of a plugin's lists.
struct Entry {
  std::string name{};   // of a store, its scheme; of a profile, its id if it states one
  std::string file{};   // empty for the library's own
  bool chosen = false;  // by the user, so it may replace what another file gave
  PluginKind kind = PluginKind::Provider;
  Value summary{};  // see host/registry.hpp
  std::vector<OptionInfo> options{};
  std::vector<std::string> extensions{};
  std::function<const void*()> slots{};  // empty for .zt, and for a descriptor without code

  bool has(std::string_view trait) const {
    return summary["traits"][trait].as_bool().value_or(false);
  }
  // Loads the plugin if need be, from any thread, and gives its struct at the host's size.
  template <class Slots>
  Slots load() const {
    return bridge::read_struct(static_cast<const Slots*>(slots()));
  }
};

// The one rule for clashes: whether `challenger` takes `what` from `holder`. The order in which
// they come makes no difference, and a tie is an error that names both files.
bool displaces(const Entry& challenger, const Entry& holder, std::string_view what);

// .zt, as the first provider and the first sink.
const Entry& own_format();

bool has_extension(const Entry& format, std::string_view name);

// The library's own, then those that the user chose, then the rest in search order; each name once.
// Profiles are in the vocabulary instead.
std::span<const Entry> entries(const Plugins& plugins, PluginKind kind);
// Null if there is none.
const Entry* find_entry(const Plugins& plugins, PluginKind kind, std::string_view name);
// For a name that the user gave.
const Entry& require_entry(const Plugins& plugins, PluginKind kind, std::string_view name);

// As zt_source_api.architecture_files.
Value architecture_files(const Plugins& plugins);

// Unsupported, with the folders that were searched and each rejected file with its reason.
Error missing_plugin(const Plugins& plugins, std::string_view cause, std::string rule = {});

}  // namespace zt
