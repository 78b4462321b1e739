#include "common/peft/module_names.hpp"

#include <algorithm>
#include <boost/regex.hpp>

#include "zt/sdk/hints.hpp"

namespace zt::lora {
namespace {

// A regex that is built around a setting's text. Boost throws on one that is wrong or too slow.
class SettingRegex {
 public:
  SettingRegex(std::string_view key, std::string_view text, const std::string& regex)
      : setting_(sdk::concat("the pattern '", text, "' of ", key)) {
    refuse_on_error([&] { regex_.assign(regex); });
  }

  // The last group, if the regex matches the whole name.
  std::optional<std::string> match(const std::string& name) const {
    std::optional<std::string> group;
    refuse_on_error([&] {
      if (boost::smatch groups; boost::regex_match(name, groups, regex_)) {
        group = groups.str(static_cast<int>(groups.size()) - 1);
      }
    });
    return group;
  }
  bool operator()(const std::string& name) const { return match(name).has_value(); }

 private:
  void refuse_on_error(const std::function<void()>& body) const {
    try {
      body();
    } catch (const std::runtime_error& error) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, setting_, " cannot be used: ", error.what());
    }
  }

  std::string setting_;
  boost::regex regex_;
};

// A setting that may be null, one item, or a list.
std::vector<sdk::Value> items_of(const sdk::Value& setting) {
  if (!setting.is_array()) {
    return setting.is_null() ? std::vector<sdk::Value>() : std::vector{setting};
  }
  std::vector<sdk::Value> items(setting.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = setting.item(i);
  }
  return items;
}

// Text is a regex for the whole name, and a list holds last components.
NameFilter module_filter(const sdk::Value& config, std::string_view key) {
  const sdk::Value setting = config[key];
  if (setting.is_text()) {
    return SettingRegex(key, setting.as_text(), std::string(setting.as_text()));
  }
  return [tails = sdk::names_in(setting)](const std::string& module) {
    return std::ranges::any_of(
        tails, [&](const std::string& tail) { return ends_with_components(module, tail); });
  };
}

NameFilter layer_filter(const sdk::Value& config) {
  std::vector<std::string> layers;
  for (const sdk::Value& layer : items_of(config["layers_to_transform"])) {
    layers.push_back(std::to_string(layer.as_unsigned("an item of layers_to_transform")));
  }
  std::vector<SettingRegex> finders;  // the last group of each is the layer's number
  for (const sdk::Value& item : items_of(config["layers_pattern"])) {
    const std::string_view list = item.as_text("an item of layers_pattern");
    finders.emplace_back("layers_pattern", list,
                         sdk::concat(R"((?:.*?\.)??(?:)", list, R"()\.(\d+)\..*)"));
  }
  if (finders.empty()) {
    finders.emplace_back("layers_pattern", "", R"(.*?\.[^.]*\.(\d+)\..*)");
  }
  return [layers, finders](const std::string& module) {
    for (const SettingRegex& finder : finders) {
      if (const auto layer = finder.match(module)) {
        return layers.empty() || std::ranges::count(layers, *layer) != 0;
      }
    }
    return layers.empty();
  };
}

}  // namespace

bool ends_with_components(std::string_view name, std::string_view tail) {
  return name == tail || (name.ends_with(tail) && name[name.size() - tail.size() - 1] == '.');
}

std::string_view parent_prefix(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : name.substr(0, dot + 1);
}

NameFilter target_filter(const sdk::Value& config) {
  const sdk::Value targets = config["target_modules"];
  const NameFilter excluded = module_filter(config, "exclude_modules");
  // PEFT resolves these two from the model's classes, so the adapter's tensors are all we know.
  if (targets.is_null() || sdk::text_or(targets, "") == "all-linear") {
    return std::not_fn(excluded);
  }
  // Layers restrict only the modules that a list names in part.
  return [excluded, named = module_filter(config, "target_modules"), layer = layer_filter(config),
          is_regex = targets.is_text(), names = sdk::names_in(targets)](const std::string& module) {
    return !excluded(module) && named(module) &&
           (is_regex || layer(module) || std::ranges::count(names, module) != 0);
  };
}

PatternValues::PatternValues(const sdk::Value& config, std::string_view patterns_key,
                             double fallback)
    : fallback_(fallback) {
  const sdk::Value patterns = config[patterns_key];
  if (!patterns.is_null() && !patterns.is_map()) {
    sdk::fail(ZT_ERROR_MALFORMED, patterns_key, " must be a JSON object");
  }
  for (const auto& [pattern, value] : sdk::entries_of(patterns)) {
    patterns_.emplace_back(SettingRegex(patterns_key, pattern, R"((?:.*\.)?(?:)" + pattern + ")"),
                           value.as_double(sdk::concat("a value of ", patterns_key)));
  }
}

double PatternValues::of(const std::string& module) const {
  const auto first =
      std::ranges::find_if(patterns_, [&](const auto& pattern) { return pattern.first(module); });
  return first == patterns_.end() ? fallback_ : first->second;
}

}  // namespace zt::lora
