// The dotted names of PyTorch modules, and PEFT's rules for matching them.
#pragma once

#include <functional>

#include "zt/sdk/value.hpp"

namespace zt::lora {

// Whether `tail` is the name, or its last components.
bool ends_with_components(std::string_view name, std::string_view tail);
// "a.b." of "a.b.c", and nothing of "c".
std::string_view parent_prefix(std::string_view name);

using NameFilter = std::function<bool(const std::string& module)>;

// The modules that get an update under an adapter's config: by its target_modules,
// exclude_modules, layers_to_transform and layers_pattern.
NameFilter target_filter(const sdk::Value& config);

// The value of each module under a config's rank_pattern or alpha_pattern.
class PatternValues {
 public:
  PatternValues(const sdk::Value& config, std::string_view patterns_key, double fallback);

  // That of the first pattern that matches the name's last components, or else the fallback.
  double of(const std::string& module) const;

 private:
  std::vector<std::pair<NameFilter, double>> patterns_;
  double fallback_;
};

}  // namespace zt::lora
