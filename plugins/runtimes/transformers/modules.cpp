#include "transformers/modules.hpp"

#include "common/runtime/names.hpp"
#include "runtimes/common/architectures/config.hpp"
#include "runtimes/common/architectures/rearranger.hpp"

namespace zt::transformers {
namespace {

constexpr std::string_view weight_ending = ".weight";

// By the last word of the module's name. The first row that matches wins.
constexpr std::pair<ModuleKind, std::string_view> last_words[] = {
    {ModuleKind::Head, "lm_head embed_out"},
    {ModuleKind::Embedding,
     "embed_tokens* embed_in embed_positions embedding *embeddings wte wpe shared"},
    {ModuleKind::KeptDense,
     "gate router *_expert_gate classifier score qa_outputs decoder proj_out dt_proj x_proj "
     "relative_attention_bias *norm* *embed *embedding"}};
// Transformers keeps T5's in f32.
constexpr std::string_view kept_dense = "*.router.* *.DenseReluDense.wo.weight";

constexpr std::string_view stacks =
    "*.experts.*_proj *.experts.*.weight *.switch_mlp.*.weight *_moe.*put_linear.weight";

constexpr std::string_view towers[] = {"vision_tower", "vision_model", "visual", "audio_tower",
                                       "multi_modal_projector"};

// Their layers are Conv1D, whose weights are transposed.
constexpr std::string_view conv1d_types = "gpt2 openai-gpt imagegpt";

}  // namespace

Modules::Modules(const sdk::Job& job, const sdk::Source& source)
    : config_(architectures::read_config(job, source)),
      has_conv1d_(common::any_glob_matches(conv1d_types, sdk::text_or(config_["model_type"], ""))) {
  if (!config_.is_map()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT,
              "the model has no config.json, which must say how it is quantized");
  }
}

ModuleKind Modules::kind_of(const sdk::Tensor& tensor) const {
  if (tensor.shape.size() == 3 && common::any_glob_matches(stacks, tensor.name)) {
    return ModuleKind::Stack;
  }
  if (tensor.shape.size() != 2 || !tensor.name.ends_with(weight_ending)) {
    return ModuleKind::Other;
  }
  if (!tower_of(tensor.name).empty()) {
    return ModuleKind::KeptDense;
  }
  const std::string module = module_of(tensor);
  for (const auto& [kind, globs] : last_words) {
    if (common::any_glob_matches(globs, module.substr(module.rfind('.') + 1))) {
      return kind;
    }
  }
  if (has_conv1d_ || common::any_glob_matches(kept_dense, tensor.name)) {
    return ModuleKind::KeptDense;
  }
  return module.find(".experts.") != std::string::npos ? ModuleKind::Expert : ModuleKind::Linear;
}

std::string module_of(const sdk::Tensor& weight) {
  const std::string& name = weight.name;
  return name.substr(0, name.size() - (name.ends_with(weight_ending) ? weight_ending.size() : 0));
}

std::string_view tower_of(std::string_view name) {
  while (!name.empty()) {
    if (const auto* found = std::ranges::find(towers, common::take_word(name, '.'));
        found != std::end(towers)) {
      return *found;
    }
  }
  return {};
}

std::string_view float_type_for(const sdk::Tensor& tensor, std::span<const sdk::TensorHandle> all) {
  const auto first = std::ranges::find_if(
      all, [](const sdk::TensorHandle& other) { return architectures::is_plain_float(*other); });
  const sdk::Tensor* like = architectures::is_plain_float(tensor) ? &tensor
                            : first != all.end()                  ? &**first
                                                                  : nullptr;
  return like != nullptr ? sdk::dtypes.at(like->parts[0].dtype).name : "bf16";
}

}  // namespace zt::transformers
