// Reading what a plugin offers from its summary.
#pragma once

#include <set>

#include "base/value.hpp"
#include "bridge/registry.hpp"
#include "profiles/profile.hpp"

namespace zt::kit {

// The names of a summary's providers and sinks.
inline std::set<std::string> formats_of(const Value& summary) {
  std::set<std::string> names;
  for (const char* list : {"providers", "sinks"}) {
    for (const Value& item : items_of(summary[list])) {
      names.insert(text_of(item["name"]));
    }
  }
  return names;
}

// Of an item in a summary's list of profiles.
inline std::string profile_id(const Value& item) {
  const std::string id = text_of(item["name"]);
  return id.empty() ? parse_descriptor(text_of(item["descriptor"])).id : id;
}

}  // namespace zt::kit
