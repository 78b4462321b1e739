// The plugin that is being checked.
#pragma once

#include "host/module.hpp"
#include "zt/context.hpp"

namespace zt::kit {

// The tables of services that the plugin is given.
enum class HostSize : std::uint8_t {
  Smallest,  // those of release 1.0, which calls no transform, recipe or runtime
  Current,
  Larger,  // as from a later version: longer, with slots that the plugin cannot know
};

struct Subject {
  std::string file{};
  std::string scratch{};  // an empty folder
  std::vector<std::string> samples{};
  std::vector<std::string> plugins{};
  // Each table ends just before a page that cannot be read. A process may use only one size.
  HostSize host_size = HostSize::Current;

  bool is_library() const;
  host::Module module() const;
  // A context with this plugin and those that are installed.
  Context open() const;
};

}  // namespace zt::kit
