// The attributes of a model that is made of several.
#pragma once

#include <algorithm>

#include "common/components.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::components {

// Loaders look for it in a Safetensors file's metadata.
inline constexpr std::string_view framework_key = "format";

struct ModelAttributes {
  std::string prefix;
  sdk::Value map;
  bool is_safetensors = false;
};

// A key keeps its name if all the models that have attributes agree on it. Any other comes after
// its model's prefix.
inline sdk::Value merge_attributes(const std::vector<ModelAttributes>& models) {
  sdk::Value::Entries merged;
  bool is_first = true;
  for (const ModelAttributes& model : models) {
    for (const auto& entry : sdk::entries_of(model.map)) {
      const auto agrees = [&](const ModelAttributes& other) {
        return other.map.size() == 0 ||
               (other.map.contains(entry.first) && other.map[entry.first] == entry.second);
      };
      if (common::is_files_key(entry.first) || !std::ranges::all_of(models, agrees)) {
        merged.emplace_back(common::key_in_whole(model.prefix, entry.first), entry.second);
      } else if (is_first) {
        const bool is_record = entry.first == common::folders_origin_key;
        merged.emplace_back(is_record ? common::origin_key : entry.first, entry.second);
      }
    }
    is_first = is_first && model.map.size() == 0;
  }
  if (!std::ranges::all_of(models, &ModelAttributes::is_safetensors) &&
      std::ranges::count(merged, framework_key, &sdk::Value::Entries::value_type::first) == 0) {
    merged.emplace_back(framework_key, sdk::Value::text("pt"));
  }
  return sdk::Value::map(merged);
}

}  // namespace zt::components
