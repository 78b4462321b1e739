// The recipes of Transformers and of MLX. Each gives lifted tensors, which `finish` takes apart.
#include "common/runtime/names.hpp"
#include "common/scaled/format.hpp"
#include "common/shape_text.hpp"
#include "runtimes/common/architectures/rearranger.hpp"
#include "transformers/modules.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using sdk::TensorHandle;
using sdk::Value;

struct Recipe {
  const char* name;
  std::string_view runtime;
  std::string_view method;  // of ztconvert.scaled/1; empty for ztconvert.codebook/1
  std::string_view bits;
  std::uint64_t rows;                // a weight's must be a multiple of these,
  std::uint64_t columns;             // and so must its columns
  std::string_view refused_types{};  // of the models that the runtime does not load in this form
};

// Transformers reads the weights of Falcon's and Mamba's layers itself. With these libraries, it
// expects Llama 4's experts one by one.
constexpr std::string_view never_packed = "falcon falcon_mamba mamba llama4*";

// Transformers derives the size of an FP8 block by dividing shapes, so none may be short. On a
// processor, bitsandbytes takes 32 rows at a time, and no block that crosses rows.
constexpr Recipe recipes[] = {{"fp8", "transformers", "fp8_blocks", "8", 128, 128},
                              {"fp8_dynamic", "transformers", "fp8_rows", "8", 1, 1, "llama4*"},
                              {"w8a16", "transformers", "symmetric", "8", 1, 128, never_packed},
                              {"w4a16", "transformers", "symmetric", "4", 1, 128, never_packed},
                              {"bnb_nf4", "transformers", "", "4", 32, 64, never_packed},
                              {"affine", "mlx", "affine", "4", 1, 64},
                              {"mxfp4", "mlx", "mxfp4", "4", 1, 32}};

// Of the tensors that the recipe is for, by whether their shapes fit.
struct Selection {
  std::vector<std::size_t> fitting;
  std::vector<TensorHandle> misfits;
  std::vector<std::string> dense_experts;  // which the runtime would not load in this form
};

bool is_wanted(const Recipe& recipe, ModuleKind kind, std::string_view name) {
  if (recipe.runtime != "mlx") {
    // Transformers stacks experts as it loads them, which it cannot do with bitsandbytes' states.
    return kind == ModuleKind::Linear || (kind == ModuleKind::Expert && !recipe.method.empty());
  }
  // mlx-lm takes other stacks and DeepSeek's kv_b_proj apart as it loads them.
  return kind == ModuleKind::Stack ? name.ends_with("_proj.weight")
                                   : kind != ModuleKind::Other && kind != ModuleKind::KeptDense &&
                                         !name.ends_with(".kv_b_proj.weight");
}

Selection select(const Recipe& recipe, const Modules& modules,
                 const std::vector<TensorHandle>& tensors) {
  const auto fits = [&](const TensorHandle& tensor) {
    return tensor.elements() != 0 && tensor->shape.rbegin()[1] % recipe.rows == 0 &&
           tensor.row_length() % recipe.columns == 0;
  };
  // To Transformers, the experts of a layer are one module.
  const bool experts_fit =
      recipe.runtime == "mlx" || std::ranges::all_of(tensors, [&](const TensorHandle& tensor) {
        return modules.kind_of(*tensor) != ModuleKind::Expert || fits(tensor);
      });
  Selection selection;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const ModuleKind kind = modules.kind_of(*tensors[i]);
    if (!is_wanted(recipe, kind, tensors[i]->name)) {
      if ((kind == ModuleKind::Expert || kind == ModuleKind::Stack) &&
          tensors[i]->layout == "dense") {
        selection.dense_experts.push_back(tensors[i]->name);
      }
    } else if (!fits(tensors[i])) {
      selection.misfits.push_back(tensors[i]);
    } else if (experts_fit || kind != ModuleKind::Expert) {
      selection.fitting.push_back(i);
    }
  }
  return selection;
}

void report_misfits(const sdk::Job& job, const Recipe& recipe, const Selection& selection) {
  if (selection.misfits.empty() && selection.fitting.empty()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the model has no linear layer that ", recipe.name,
              " could take");
  }
  if (!selection.dense_experts.empty()) {
    job.warn("the experts stay dense, since ", recipe.name, " has no form of them that ",
             recipe.runtime, " loads: ", sdk::quoted_list(selection.dense_experts, 1));
  }
  if (selection.misfits.empty()) {
    return;
  }
  const sdk::Tensor& first = *selection.misfits.front();
  const std::string reason =
      sdk::concat(recipe.name, " takes whole blocks of ", recipe.rows, " by ", recipe.columns,
                  ", and '", first.name, "' is ", common::shape_text(first.shape));
  if (selection.fitting.empty()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "no layer can be quantized: ", reason);
  }
  job.warn(selection.misfits.size(), " of ", selection.misfits.size() + selection.fitting.size(),
           " layers stay dense: ", reason);
}

sdk::Choice choice_for(const Recipe& recipe, std::string_view float_type) {
  if (recipe.method.empty()) {
    return {.profile = scaled::codebook_layout};
  }
  const bool by_rows = recipe.columns == 1;
  return {.profile = scaled::scaled_layout,
          .options =
              Value::map({{"method", Value::text(recipe.method)},
                          {"bits", Value::text(recipe.bits)},
                          {"group_size", Value::text(std::to_string(by_rows ? 0 : recipe.columns))},
                          {"scales", Value::text(float_type)}})};
}

std::optional<std::vector<sdk::Choice>> choose(Recipe recipe, const sdk::Job& job,
                                               const sdk::Source& source) {
  if (source.runtime() != recipe.runtime && recipe.method == "mxfp4") {
    return std::nullopt;  // it is ggml's layout
  }
  if (source.runtime() != recipe.runtime) {
    sdk::fail({"for", std::string(recipe.runtime)}, ZT_ERROR_INVALID_INPUT, recipe.name,
              " is a recipe for ", recipe.runtime, ", and this output is not for that runtime");
  }
  const Value bits = job.option("bits");
  if (!bits.is_null()) {
    recipe.bits = bits.as_text();
    recipe.columns = std::stoul(sdk::text_or(job.option("group_size"), ""));
  }
  const std::vector<TensorHandle> tensors = source.tensors();
  const Modules modules(job, source);
  if (const std::string type = sdk::text_or(modules.config()["model_type"], "");
      !type.empty() && common::any_glob_matches(recipe.refused_types, type)) {
    sdk::fail({"quantize", "fp8"}, ZT_ERROR_UNSUPPORTED, "Transformers would not load a ", type,
              " model in ", recipe.name);
  }
  const Selection selection = select(recipe, modules, tensors);
  report_misfits(job, recipe, selection);
  std::vector<sdk::Choice> choices(tensors.size());
  for (const std::size_t i : selection.fitting) {
    choices[i] = choice_for(recipe, float_type_for(*tensors[i], tensors));
  }
  return choices;
}

}  // namespace

std::vector<sdk::Recipe> all_recipes() {
  const std::vector<sdk::Option> affine_options = {
      {.name = "bits",
       .default_value = "4",
       .help = "the width of a code",
       .choices = {"2", "3", "4", "5", "6", "8"}},
      {.name = "group_size",
       .default_value = "64",
       .help = "the columns that share a scale and a bias",
       .choices = {"32", "64", "128"}}};
  std::vector<sdk::Recipe> all;
  for (const Recipe& recipe : recipes) {
    all.push_back(
        {.name = recipe.name,
         .options = recipe.method == "affine" ? affine_options : std::vector<sdk::Option>(),
         .choose = std::bind_front(choose, recipe)});
  }
  return all;
}

}  // namespace zt::transformers
