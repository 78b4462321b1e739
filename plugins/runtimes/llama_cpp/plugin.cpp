// The runtime "llama.cpp", its recipes, and the older file format of its importance matrices.
#include "zt/sdk/plugin.hpp"

#include "common/folded_shapes.hpp"
#include "llama_cpp/conversion.hpp"
#include "llama_cpp/imatrix.hpp"
#include "llama_cpp/inspection.hpp"
#include "llama_cpp/load_rules.hpp"
#include "llama_cpp/recipes.hpp"
#include "runtimes/common/architectures/descriptors.hpp"

namespace zt::llama_cpp {
namespace {

void prepare(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  (is_peft_adapter(source) ? convert_adapter : convert_model)(job, source, edit);
}

// A tensor that was folded to fit its blocks gets its own shape when it becomes dense.
void update_types(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after,
                  const sdk::Change& change, const sdk::Edit& edit) {
  update_file_type(job, before, after, change, edit);
  const sdk::Value attributes = after.attributes();
  if (std::ranges::none_of(sdk::entries_of(attributes), [](const auto& entry) {
        return entry.first.starts_with(common::recorded_shape_prefix);
      })) {
    return;
  }
  for (const sdk::TensorHandle& tensor : after.tensors()) {
    const sdk::Value hint = tensor->origin[common::recorded_shape_hint];
    const auto shape = hint.is_null() ? common::recorded_shape(attributes, *tensor)
                                      : common::shape_for(hint, *tensor);
    if (tensor->layout == "dense" && shape && *shape != tensor->shape) {
      edit.put(sdk::make_view(tensor->name, *shape, {{tensor}}));
    }
  }
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Runtime{
      .name = "llama.cpp",
      .options = {{.name = "pre",
                   .help = "the tokenizer's kind, where its structure is none that llama.cpp has"},
                  {.name = "base",
                   .type = ZT_OPTION_INPUT,
                   .help = "the base model, when the input is a PEFT adapter"},
                  {.name = "ignore",
                   .help =
                       "a setting of config.json to pass over, though llama.cpp has another value",
                   .repeats = true}},
      .format = "gguf",
      .outputs = ZT_OUTPUTS_ALL,
      .claims = claims,
      .prepare = prepare,
      .check_edit = check_edit,
      .keep_wide = keep_wide,
      .update_types = update_types,
      .classify_files = classify_files,
      .hyperparameters = hyperparameters,
      .experts = experts,
      .architectures = architectures::list_architectures,
      .read_importance = read_importance});
  plugin.add(imatrix_dat_provider());
  for (const sdk::Recipe& recipe : all_recipes()) {
    plugin.add(recipe);
  }
}

}  // namespace
}  // namespace zt::llama_cpp

ZT_PLUGIN("llama_cpp", ZT_VERSION, zt::llama_cpp::describe)
