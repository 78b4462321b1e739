// The plugin that is being checked.
#pragma once

#include "zt/context.hpp"

namespace zt::kit {

// The tables of services that the plugin is given.
enum class HostSize : std::uint8_t {
  Smallest,  // those of version 1, each just before a page that cannot be read
  Larger,    // as from a later version: longer, with slots that the plugin cannot know
};

struct Subject {
  std::string file{};
  std::string scratch{};  // an empty folder
  std::vector<std::string> samples{};
  std::vector<std::string> plugins{};

  bool is_library() const;
  // A context with this plugin and those that are installed. A process may use only one size.
  Context open(HostSize size = HostSize::Smallest) const;
};

}  // namespace zt::kit
