// All that the host needs to know of a plugin before it runs any of its code, as plain data.
//
//   {name, version, requires [FEATURE], and a list for each kind}
//   an item:    {name, options [{name, type, default, help, choices, repeats}], traits, …}
//   a profile:  the same, with a descriptor; its name is its id, or empty
//
// `traits` says which optional slots an item has, and holds a provider's magics. Users do not see
// it.
#pragma once

#include "bridge/registry.hpp"
#include "host/module.hpp"

namespace zt::host {

struct KindInfo {
  std::string_view list;  // its key in a summary
  std::string_view noun;  // "the format"
  std::string_view verb;  // "reads"
  Value (*summarize)(const zt_plugin& plugin);
  const void* (*item)(const zt_plugin& plugin, std::size_t index);
};

inline constexpr auto kind_count = static_cast<std::size_t>(PluginKind::Encoding) + 1;
inline constexpr auto first_profile_kind = static_cast<std::size_t>(PluginKind::Type);

// By PluginKind.
extern const std::array<KindInfo, kind_count> kinds;

// Calls an entry function, and gives its descriptor at our size. Fails if the plugin declines or
// is for another major version.
zt_plugin enter(zt_plugin_entry_function entry);

// Fails if a descriptor lacks what the interface requires of it.
Value summarize(const zt_plugin& plugin);

std::vector<OptionInfo> options_of(const Value& field);

// The plugins that were accepted, with what each has claimed, and those that were not.
struct PluginRegistry {
  struct Member {
    std::shared_ptr<const Module> module{};
    std::vector<std::string> profiles{};  // their ids, in the order of the kinds
  };

  // Takes all that a plugin offers, or fails and takes nothing. One that the user chose may
  // override.
  void admit(const std::shared_ptr<const Module>& module, bool chosen);

  std::vector<Member> members;
  std::vector<std::pair<std::string, std::string>> rejected;  // a path, and why
  std::vector<std::string> searched;
  // By PluginKind, from the library's own format and scheme on.
  std::array<std::vector<Entry>, first_profile_kind> entries = {
      {{own_format()}, {own_format()}, {Entry{.name = "file"}}}};
  std::vector<Value::Entry> architectures;  // as zt_source_api.architecture_files
  Vocabulary vocabulary;
};

PluginRegistry discover(const PluginOptions& options);

}  // namespace zt::host
