// mlx-lm reads Transformers' folders, but for the differences here.
#include "common/runtime/names.hpp"
#include "runtimes/common/architectures/config.hpp"
#include "runtimes/common/architectures/mlx_experts.hpp"
#include "runtimes/common/architectures/model.hpp"
#include "transformers/modules.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using sdk::TensorHandle;
using sdk::Value;

// mlx-lm discards the weight of a tied head, but not its scales. Transformers unties one that
// differs.
Value without_tied_head(const Modules& modules, const sdk::Source& source, const sdk::Edit& edit) {
  constexpr std::string_view key = "tie_word_embeddings";
  Value config = modules.config();
  const std::vector<TensorHandle> tensors = source.tensors();
  const auto kind_of = [&](const TensorHandle& tensor) { return modules.kind_of(*tensor); };
  const auto head = std::ranges::find(tensors, ModuleKind::Head, kind_of);
  if (head == tensors.end() || !sdk::is_set(architectures::language_model_config(config)[key])) {
    return config;
  }
  if (std::ranges::any_of(tensors, [&](const TensorHandle& tensor) {
        return kind_of(tensor) == ModuleKind::Embedding &&
               architectures::have_equal_values(tensor, *head);
      })) {
    edit.drop((*head)->name);
    return config;
  }
  for (const std::string& path : {std::string(key), sdk::concat("text_config.", key)}) {
    if (architectures::has_path(config, path)) {
      config = architectures::with_path(config, path, Value::boolean(false));
    }
  }
  return config;
}

// mlx-lm has no place for the layers with which delta nets draft further tokens.
void drop_drafts(const sdk::Source& source, const sdk::Edit& edit) {
  std::vector<std::string> names;
  for (const TensorHandle& tensor : source.tensors()) {
    if (tensor->name.starts_with("mtp.")) {
      edit.drop(names.emplace_back(tensor->name));
    }
  }
  if (!names.empty()) {
    edit.add_loss("tensors",
                  sdk::quoted_list(names, 3) + ", which MLX has no place for in this model");
  }
}

// The place of the first layer with full attention, from 1; null if the config does not list them.
Value attention_period(const Value& config) {
  const std::vector<std::string> layers = sdk::names_in(config["layer_types"]);
  const auto full = std::ranges::find(layers, "full_attention");
  return full != layers.end() ? Value::integer(full - layers.begin() + 1) : Value();
}

// Most of mlx-lm's models pass over the keys of Transformers 5, and read those of 4 instead.
Value with_older_keys(Value config) {
  const Value stated = config["rope_parameters"];
  const Value rope = stated.contains("full_attention") ? stated["full_attention"] : stated;
  const bool stretches = sdk::text_or(rope["rope_type"], "default") != "default";
  const std::string type = sdk::text_or(config["model_type"], "");
  struct OlderKey {
    std::string_view model_types;
    std::string_view path;
    Value value;
    bool required = false;  // mlx-lm has no default, so even null is stated
  };
  const OlderKey keys[] = {
      {"*", "rope_theta", rope["rope_theta"]},
      {"*", "partial_rotary_factor", rope["partial_rotary_factor"]},
      {"*", "rope_scaling", stretches ? rope : Value()},
      {"*", "rope_scaling.type",
       stretches ? rope["rope_type"] : config["rope_scaling"]["rope_type"]},
      {"*", "rope_local_base_freq", stated["sliding_attention"]["rope_theta"]},
      {"gpt_neox", "rotary_emb_base", rope["rope_theta"]},
      {"gpt_neox", "rotary_pct", rope["partial_rotary_factor"]},
      {"qwen3*", "num_experts", config["num_local_experts"]},
      {"qwen3_next qwen3_5*", "full_attention_interval", attention_period(config)},
      {"glm4_moe", "rope_scaling", Value(), true},
      {"gemma3_text", "sliding_window_pattern", attention_period(config)}};
  for (const auto& [model_types, path, value, required] : keys) {
    if ((required || !value.is_null()) && architectures::at_path(config, path).is_null() &&
        common::any_glob_matches(model_types, type)) {
      config = architectures::with_path(config, path, value);
    }
  }
  if (config["text_config"].is_map()) {
    config =
        architectures::with_path(config, "text_config", with_older_keys(config["text_config"]));
  }
  return config;
}

}  // namespace

bool is_for_mlx(const sdk::Job& job, const sdk::Source& source) {
  const auto text = source.attachment(job, architectures::config_name);
  if (!text) {
    return false;
  }
  const bool states_it = text->find("\"quantization\"") != std::string::npos &&
                         parse_if_json(job, *text)["quantization"].contains("bits");
  const bool has_experts = text->find("expert") != std::string::npos;
  return states_it || sdk::text_or(source.attributes()["format"], "") == "mlx" ||
         (has_experts && std::ranges::any_of(source.tensors(), [](const TensorHandle& tensor) {
            return architectures::is_mlx_stack(*tensor);
          }));
}

void convert_for_mlx(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  if (!has_config(job, source)) {
    convert_from_gguf(job, source, edit);
    return;
  }
  const Modules modules(job, source);
  if (!architectures::delta_net_in(architectures::Form::Mlx, job, modules.config(),
                                   source.tensors())
           .empty()) {
    drop_drafts(source, edit);
  }
  const Value config = with_older_keys(without_tied_head(modules, source, edit));
  if (!(config == modules.config())) {
    architectures::write_json(edit, architectures::config_name, config);
  }
}

void convert_from_mlx(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  refuse_misfit(job, source);
  for (const TensorHandle& tensor : source.tensors()) {
    if (architectures::is_mlx_stack(*tensor)) {
      edit.drop(tensor->name);
      std::ranges::for_each(architectures::unstack_mlx_experts({tensor}),
                            std::bind_front(&sdk::Edit::put, &edit));
    }
  }
  std::ranges::for_each(
      architectures::delta_net_in(architectures::Form::Transformers, job,
                                  Modules(job, source).config(), source.tensors()),
      std::bind_front(&sdk::Edit::put, &edit));
  edit.set_attribute("format", Value::text("pt"));
}

}  // namespace zt::transformers
