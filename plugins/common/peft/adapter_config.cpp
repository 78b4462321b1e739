#include "common/peft/adapter_config.hpp"

#include <algorithm>
#include <array>

namespace zt::lora {
namespace {

using namespace std::string_view_literals;

constexpr std::array implemented_keys = {"peft_type"sv,
                                         "r"sv,
                                         "lora_alpha"sv,
                                         "rank_pattern"sv,
                                         "alpha_pattern"sv,
                                         "use_rslora"sv,
                                         "use_dora"sv,
                                         "lora_bias"sv,
                                         "fan_in_fan_out"sv,
                                         "modules_to_save"sv,
                                         "target_modules"sv,
                                         "exclude_modules"sv,
                                         "layers_pattern"sv,
                                         "layers_to_transform"sv,
                                         "ensure_weight_tying"sv,
                                         "init_lora_weights"sv};

// These describe the training, or tune a feature that another key switches on. The effect of
// "bias" is all in the tensors that were saved.
constexpr std::array ignored_keys = {"auto_mapping"sv,  "base_model_name_or_path"sv,
                                     "revision"sv,      "peft_version"sv,
                                     "task_type"sv,     "inference_mode"sv,
                                     "lora_dropout"sv,  "bias"sv,
                                     "merge_weights"sv, "runtime_config"sv,
                                     "megatron_core"sv, "qalora_group_size"sv,
                                     "astra_config"sv,  "corda_config"sv,
                                     "eva_config"sv,    "loftq_config"sv,
                                     "lora_ga_config"sv};

// The values of init_lora_weights, besides true and false, that leave the base as it is.
constexpr std::array base_preserving_inits = {"gaussian"sv, "eva"sv, "orthogonal"sv, "mica"sv,
                                              "nora"sv};

constexpr double default_rank = 8;
constexpr double default_alpha = 8;

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

// PEFT writes every key, and those of a feature that is off as null, false or empty.
bool is_off(const sdk::Value& value) {
  return value.is_null() || value == sdk::Value::boolean(false) ||
         ((value.is_array() || value.is_map()) && value.size() == 0);
}

void check_supported(const sdk::Value& config) {
  if (const sdk::Value type = config["peft_type"]; sdk::text_or(type, "") != "LORA") {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the adapter's peft_type is ", type.to_json(ZT_JSON_TAGGED),
              ", and only \"LORA\" can be merged");
  }
  const sdk::Value init = config["init_lora_weights"];
  if (init.is_text() && !is_among(base_preserving_inits, init.as_text())) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "init_lora_weights is '", init.as_text(),
              "', so the adapter may have been trained on changed base weights; have PEFT "
              "convert it to a plain LoRA adapter, or merge it");
  }
  std::vector<std::string> unknown;
  for (const auto& [key, value] : sdk::entries_of(config)) {
    if (!is_off(value) && !is_among(implemented_keys, key) && !is_among(ignored_keys, key)) {
      unknown.push_back(key);
    }
  }
  if (!unknown.empty()) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "adapter_config.json sets ", sdk::quoted_list(unknown),
              ", which this merge does not implement");
  }
}

AdapterConfig parse(const sdk::Value& config) {
  const auto flag = [&](std::string_view key) {
    return !config[key].is_null() && config[key].as_bool(key);
  };
  const auto number = [&](std::string_view key, double fallback) {
    return config.contains(key) ? config[key].as_double(key) : fallback;
  };
  return {.ranks = {config, "rank_pattern", number("r", default_rank)},
          .alphas = {config, "alpha_pattern", number("lora_alpha", default_alpha)},
          .is_target = target_filter(config),
          .modules_to_save = sdk::names_in(config["modules_to_save"]),
          .use_rslora = flag("use_rslora"),
          .use_dora = flag("use_dora"),
          .lora_bias = flag("lora_bias"),
          .fan_in_fan_out = flag("fan_in_fan_out"),
          .ensure_weight_tying = flag("ensure_weight_tying")};
}

}  // namespace

sdk::Value parse_json_object(const sdk::Job& job, std::string_view text, std::string_view file) {
  try {
    sdk::Value object = job.parse_json(text);
    if (!object.is_map()) {
      sdk::fail(ZT_ERROR_MALFORMED, "it is no JSON object");
    }
    return object;
  } catch (sdk::Error& error) {
    error.cause = sdk::concat(file, " cannot be read: ", error.cause);
    throw;
  }
}

AdapterConfig read_adapter_config(const sdk::Job& job, const sdk::Source& adapter) {
  const auto text = adapter.attachment(job, "adapter_config.json");
  if (!text) {
    sdk::fail(ZT_ERROR_INVALID_INPUT,
              "the adapter comes without adapter_config.json, which says how to merge it; name "
              "the folder that holds both");
  }
  const sdk::Value config = parse_json_object(job, *text, "adapter_config.json");
  check_supported(config);
  return parse(config);
}

}  // namespace zt::lora
