// What std::ranges lacks before C++23.
#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

namespace zt {

template <class Range, class Convert>
auto map_to_vector(const Range& items, const Convert& convert) {
  std::vector<std::decay_t<decltype(std::invoke(convert, *std::begin(items)))>> result;
  result.reserve(std::size(items));
  for (const auto& item : items) {
    result.push_back(std::invoke(convert, item));
  }
  return result;
}

template <class Item, class Test>
std::vector<Item> filtered(std::vector<Item> items, const Test& passes) {
  std::erase_if(items, std::not_fn(std::cref(passes)));
  return items;
}

// Removes the items that pass, and gives them.
template <class Item, class Test>
std::vector<Item> take_if(std::vector<Item>& items, const Test& passes) {
  std::vector<Item> taken = filtered(items, passes);
  std::erase_if(items, passes);
  return taken;
}

// The first item of that name, or null.
template <class Range>
auto* find_named(const Range& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &std::ranges::range_value_t<Range>::name);
  return found != items.end() ? &*found : nullptr;
}

// Keeps the items that pass, unless none does. A lone item is not tested.
template <class Item, class Test>
void prefer(std::vector<Item>& items, const Test& passes) {
  if (auto kept = items.size() > 1 ? filtered(items, passes) : items; !kept.empty()) {
    items = std::move(kept);
  }
}

}  // namespace zt
