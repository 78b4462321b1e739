// The runtime "transformers".
#include "zt/sdk/plugin.hpp"

#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Runtime{.name = "transformers",
                          .format = "safetensors",
                          .claims = claims,
                          .check_change = check_change,
                          .update_types = update_config_dtype,
                          .classify_files = classify_files,
                          .hyperparameters = hyperparameters,
                          .experts = experts});
}

}  // namespace
}  // namespace zt::transformers

ZT_PLUGIN("transformers", ZT_VERSION, zt::transformers::describe)
