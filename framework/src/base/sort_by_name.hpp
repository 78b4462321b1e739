// Sorts many things by name, without a cache miss for each comparison.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace zt {

// Stable. The names are compared in a copy that has them side by side.
template <class Named>
void sort_pointers_by_name(std::vector<const Named*>& items) {
  if (std::ranges::is_sorted(items, {}, &Named::name)) {
    return;
  }
  std::string names;
  for (const Named* item : items) {
    names += item->name;
  }
  std::vector<std::pair<std::string_view, const Named*>> keyed;
  keyed.reserve(items.size());
  std::string_view rest = names;
  for (const Named* item : items) {
    keyed.emplace_back(rest.substr(0, item->name.size()), item);
    rest.remove_prefix(item->name.size());
  }
  std::ranges::stable_sort(keyed, {}, [](const auto& entry) { return entry.first; });
  std::ranges::transform(keyed, items.begin(), [](const auto& entry) { return entry.second; });
}

}  // namespace zt
