#include "transforms/lora/model_config.hpp"

#include <algorithm>

#include "common/peft/adapter_config.hpp"

namespace zt::lora {
namespace {

constexpr std::string_view file_name = "config.json";

sdk::Value with_entry(const sdk::Value& map, const std::string& key, const sdk::Value& value) {
  sdk::Value::Entries entries = sdk::entries_of(map);
  const auto entry = std::ranges::find(entries, key, &sdk::Value::Entries::value_type::first);
  if (entry == entries.end()) {
    entries.emplace_back(key, value);
  } else {
    entry->second = value;
  }
  return sdk::Value::map(entries);
}

}  // namespace

ModelConfig::ModelConfig(const sdk::Job& job, const sdk::Source& model) : job_(job) {
  if (const auto text = model.attachment(job, file_name)) {
    config_ = parse_json_object(job, *text, file_name);
  }
}

sdk::Value ModelConfig::operator[](std::string_view key) const {
  return config_.contains(key) ? config_[key] : config_["text_config"][key];
}

void ModelConfig::set(const sdk::Edit& edit, const std::string& key, const sdk::Value& value) {
  if (!exists()) {
    job_.warn("the merged model needs \"", key, "\": ", value.to_json(),
              " in its config.json, which is not part of the input");
    return;
  }
  const sdk::Value text_config = config_["text_config"];
  if (text_config.contains(key)) {
    config_ = with_entry(config_, "text_config", with_entry(text_config, key, value));
  }
  if (config_.contains(key) || !text_config.contains(key)) {
    config_ = with_entry(config_, key, value);
  }
  edit.set_attachment(file_name, sdk::Value::text(config_.to_json(ZT_JSON_INDENTED) + "\n"));
}

}  // namespace zt::lora
