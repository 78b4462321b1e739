// The runtime "transformers".
#include "zt/sdk/plugin.hpp"

#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Runtime{.name = "transformers",
                          .format = "safetensors",
                          .outputs = ZT_OUTPUTS_FOLDERS,
                          .claims = claims,
                          .prepare = convert_from_gguf,
                          .check_edit = check_edit,
                          .check_change = check_change,
                          .update_types = update_config_dtype,
                          .update_keys = update_config_keys,
                          .classify_files = classify_files,
                          .hyperparameters = hyperparameters,
                          .experts = experts});
}

}  // namespace
}  // namespace zt::transformers

ZT_PLUGIN("transformers", ZT_VERSION, zt::transformers::describe)
