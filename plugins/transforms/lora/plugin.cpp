// The transform "lora", which merges a PEFT adapter into its base model.
#include "zt/sdk/plugin.hpp"

#include "transforms/lora/merge.hpp"

namespace {

void describe(zt::sdk::Plugin& plugin) {
  plugin.add(zt::sdk::Transform{
      .name = "lora",
      .options = {{.name = "adapter",
                   .type = ZT_OPTION_INPUT,
                   .help = "the PEFT adapter: its folder, or a conversion of that folder"},
                  {.name = "scale",
                   .type = ZT_OPTION_FLOAT,
                   .default_value = "1",
                   .help = "multiplies the adapter's lora_alpha"}},
      .apply = zt::lora::merge_adapter});
}

}  // namespace

ZT_PLUGIN("lora", ZT_VERSION, describe)
