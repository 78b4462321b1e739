// An adapter's adapter_config.json.
#pragma once

#include "common/peft/module_names.hpp"
#include "zt/sdk/source.hpp"

namespace zt::lora {

// The settings that a merge depends on, under PEFT's names.
struct AdapterConfig {
  PatternValues ranks;
  PatternValues alphas;
  NameFilter is_target;
  std::vector<std::string> modules_to_save;
  bool use_rslora = false;
  bool use_dora = false;
  bool lora_bias = false;
  bool fan_in_fan_out = false;
  bool ensure_weight_tying = false;
};

// `file` names it in a refusal.
sdk::Value parse_json_object(const sdk::Job& job, std::string_view text, std::string_view file);

// Refuses every setting that would change the result and is not implemented.
AdapterConfig read_adapter_config(const sdk::Job& job, const sdk::Source& adapter);

}  // namespace zt::lora
