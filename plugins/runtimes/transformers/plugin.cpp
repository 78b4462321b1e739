// The runtimes "transformers" and "mlx", which read folders of one kind, and their recipes.
#include "zt/sdk/plugin.hpp"

#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

bool is_for_transformers(const sdk::Job& job, const sdk::Source& source) {
  return has_config(job, source) && !is_for_mlx(job, source);
}

bool claims_for_mlx(const sdk::Job& job, const sdk::Source& source) {
  return is_for_mlx(job, source) && has_config(job, source);
}

void convert(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  (has_config(job, source) ? convert_from_mlx : convert_from_gguf)(job, source, edit);
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Runtime{.name = "transformers",
                          .format = "safetensors",
                          .outputs = ZT_OUTPUTS_FOLDERS,
                          .claims = is_for_transformers,
                          .prepare = convert,
                          .finish = write_quantized,
                          .check_edit = check_edit,
                          .check_change = check_change,
                          .update_types = update_config_dtype,
                          .update_keys = update_config_keys,
                          .classify_files = classify_files,
                          .hyperparameters = hyperparameters,
                          .experts = experts});
  plugin.add(sdk::Runtime{.name = "mlx",
                          .format = "safetensors",
                          .outputs = ZT_OUTPUTS_FOLDERS,
                          .claims = claims_for_mlx,
                          .prepare = convert_for_mlx,
                          .finish = write_for_mlx,
                          .check_edit = check_edit});
  for (const sdk::Recipe& recipe : all_recipes()) {
    plugin.add(recipe);
  }
}

}  // namespace
}  // namespace zt::transformers

ZT_PLUGIN("transformers", ZT_VERSION, zt::transformers::describe)
