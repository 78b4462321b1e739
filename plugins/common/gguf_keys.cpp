#include "common/gguf_keys.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

namespace zt::common {
namespace {

// The patterns are globs, separated by spaces.
struct KeyGroup {
  std::string_view prefix;  // empty for the architecture's name and a dot
  zt_kind kind;
  std::string_view patterns;
};

// The first match wins.
constexpr auto key_groups = std::to_array<KeyGroup>({
    {"general.", ZT_KIND_U32,
     "alignment file_type quantization_version base_model.count dataset.count"},
    {"general.", ZT_KIND_TEXT,
     "architecture type name author version organization basename finetune description "
     "quantized_by size_label license url doi uuid repo_url tags languages sampling.sequence "
     "*.name *.author *.version *.organization *.description *.link *.url *.doi *.uuid *.repo_url"},
    {"general.sampling.", ZT_KIND_I32, "top_k mirostat penalty_last_n"},
    {"general.sampling.", ZT_KIND_F32,
     "temp top_p min_p penalty_repeat mirostat_tau mirostat_eta xtc_probability xtc_threshold"},

    {"split.", ZT_KIND_U16, "no count"},
    {"split.", ZT_KIND_I32, "tensors.count"},

    {"tokenizer.", ZT_KIND_TEXT,
     "chat_template chat_templates huggingface.json rwkv.world ggml.model ggml.pre ggml.tokens "
     "ggml.merges ggml.added_tokens"},
    {"tokenizer.chat_template.", ZT_KIND_TEXT, "*"},
    {"tokenizer.ggml.", ZT_KIND_U32, "*_token_id token_type_count"},
    {"tokenizer.ggml.", ZT_KIND_I32, "token_type"},
    {"tokenizer.ggml.", ZT_KIND_F32, "scores"},
    {"tokenizer.ggml.", ZT_KIND_U8, "precompiled_charsmap"},
    {"tokenizer.ggml.", ZT_KIND_BOOL,
     "add_bos_token add_eos_token add_sep_token add_space_prefix remove_extra_whitespaces"},

    {"adapter.", ZT_KIND_TEXT, "type lora.task_name lora.prompt_prefix"},
    {"adapter.", ZT_KIND_F32, "lora.alpha"},
    {"adapter.", ZT_KIND_U32, "alora.invocation_tokens"},
    {"xielu.", ZT_KIND_F32, "alpha_n alpha_p beta eps"},

    {"clip.", ZT_KIND_F32, "*_epsilon *.image_mean *.image_std"},
    {"clip.", ZT_KIND_BOOL, "*_encoder use_gelu use_silu *.is_deepstack_layers"},
    {"clip.", ZT_KIND_TEXT, "*projector_type"},

    {"", ZT_KIND_U32,
     "*_length *_count *_rank *_token_id vocab_size pooling_type expert_gating_func "
     "attention.head_count_kv attention.sliding_window attention.key_length_mla "
     "attention.value_length_mla ssm.conv_kernel ssm.inner_size ssm.state_size wkv.head_size"},
    {"", ZT_KIND_I32, "rope.dimension_sections"},
    {"", ZT_KIND_F32,
     "*_epsilon *_scale *_softcapping attention.scale attention.clamp_kqv attention.max_alibi_bias "
     "rope.freq_base rope.freq_base_swa rope.scale_linear rope.scaling.factor rope.scaling.alpha "
     "rope.scaling.attn_factor rope.scaling.yarn_attn_factor rope.scaling.yarn_ext_factor "
     "rope.scaling.yarn_beta_fast rope.scaling.yarn_beta_slow rope.scaling.yarn_log_multiplier "
     "swiglu_clamp_exp swiglu_clamp_shexp"},
    {"", ZT_KIND_BOOL,
     "attention.causal expert_weights_norm rope.scaling.finetuned ssm.dt_b_c_rms swin_norm "
     "use_parallel_residual"},
    {"", ZT_KIND_TEXT, "rope.scaling.type tensor_data_layout classifier.output_labels"},
});

bool matches_any(std::string_view patterns, const char* name) {
  while (!patterns.empty()) {
    const std::string pattern(patterns.substr(0, patterns.find(' ')));
    if (fnmatch(pattern.c_str(), name, 0) == 0) {
      return true;
    }
    patterns.remove_prefix(std::min(pattern.size() + 1, patterns.size()));
  }
  return false;
}

}  // namespace

zt_kind known_kind(std::string_view key, std::string_view architecture) {
  if (key.find('\0') != std::string_view::npos) {
    return ZT_KIND_NULL;  // fnmatch would stop there
  }
  const std::string terminated(key);
  const std::string own = sdk::concat(architecture, ".");
  for (const KeyGroup& group : key_groups) {
    const std::string_view prefix = group.prefix.empty() ? own : group.prefix;
    if (key.starts_with(prefix) && matches_any(group.patterns, &terminated[prefix.size()])) {
      return group.kind;
    }
  }
  return ZT_KIND_NULL;
}

}  // namespace zt::common
