// The runtime "llama.cpp", its recipes, and the older file format of its importance matrices.
#include "zt/sdk/plugin.hpp"

#include <set>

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

// A rename parts a folded tensor from its key. `lost` has the sizes in the keys that name none.
void refuse_renamed_folds(const sdk::Source& before, const sdk::Source& after,
                          const std::set<sdk::Checked>& lost) {
  constexpr std::uint64_t folded_row = 256;
  const sdk::Value attributes = after.attributes();
  for (const sdk::TensorHandle& tensor : after.tensors()) {
    if (tensor->layout == "dense" && before.find(tensor->name)->layout != "dense" &&
        tensor.row_length() == folded_row && lost.contains(tensor.elements()) &&
        !common::recorded_shape(attributes, *tensor)) {
      sdk::fail_tensor(tensor->name, ZT_ERROR_INVALID_INPUT, "it may be folded, and no key ",
                       common::recorded_shape_prefix,
                       "* has its name; dequantize the whole model first, and then rename");
    }
  }
}

// A tensor that was folded to fit its blocks gets its own shape when it becomes dense.
void update_types(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after,
                  const sdk::Change& change, const sdk::Edit& edit) {
  update_file_type(job, before, after, change, edit);
  const sdk::Value attributes = after.attributes();
  std::set<sdk::Checked> lost;
  for (const auto& [key, recorded] : sdk::entries_of(attributes)) {
    if (!key.starts_with(common::recorded_shape_prefix)) {
      continue;
    }
    const sdk::TensorHandle tensor = after.find(key.substr(common::recorded_shape_prefix.size()));
    if (!tensor) {
      sdk::Checked count = 1;
      for (std::size_t d = 0; d < recorded.size(); ++d) {
        count = sdk::checked_mul(count, sdk::number_or(recorded.item(d), 0));
      }
      lost.insert(count);
    } else if (const auto shape = common::shape_for(recorded, *tensor);
               tensor->layout == "dense" && shape && *shape != tensor->shape) {
      edit.put(sdk::make_view(tensor->name, *shape, {{tensor}}));
    }
  }
  if (!lost.empty()) {
    refuse_renamed_folds(before, after, lost);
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
