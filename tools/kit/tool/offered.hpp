// What the plugin that is being checked offers.
#pragma once

#include <algorithm>
#include <set>

#include "host/roster.hpp"
#include "host/search.hpp"
#include "host/summary.hpp"
#include "kit/tool/subject.hpp"

namespace zt::kit {

// `context` is what subject.open() gave, in which a library is the only linked plugin.
inline const host::Member& member_of(const Subject& subject, const Context& context) {
  const std::string file = host::real_path(subject.file);
  return *std::ranges::find_if(host::roster_of(context.plugins).members, [&](const auto& member) {
    const std::string& path = member.module->path();
    return subject.is_library() ? !path.starts_with('/') : host::real_path(path) == file;
  });
}

// The names of its providers and sinks.
inline std::set<std::string> formats_of(const host::Member& member) {
  std::set<std::string> names;
  for (const char* list : {"providers", "sinks"}) {
    for (const Value& item : host::items_of(member.module->summary()[list])) {
      names.insert(host::text_of(item["name"]));
    }
  }
  return names;
}

// Null if there is none.
template <class Item>
const Item* find_offer(std::span<const Item> offers, std::string_view name) {
  const auto found = std::ranges::find(offers, name, &Item::name);
  return found != offers.end() ? &*found : nullptr;
}

}  // namespace zt::kit
