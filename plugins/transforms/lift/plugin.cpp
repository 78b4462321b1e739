// The transform "lift", which joins each weight with its side tensors.
#include "zt/sdk/plugin.hpp"

#include "lift/schemes.hpp"

namespace zt::lift {
namespace {

using Scheme = void (*)(Checkpoint&, const Settings&);

constexpr std::pair<std::string_view, Scheme> schemes[] = {
    {"fp8", lift_fp8},           {"compressed-tensors", lift_compressed_tensors},
    {"modelopt", lift_modelopt}, {"gptq", lift_gptq},
    {"awq", lift_awq},           {"bitsandbytes", lift_bitsandbytes},
    {"mlx", lift_mlx},           {"mxfp4", lift_gpt_oss}};

// The endings that give a scheme away in any model.
constexpr std::pair<std::string_view, std::string_view> telltales[] = {
    {"g_idx", "GPTQ"},
    {"qweight", "GPTQ or AWQ"},
    {"qzeros", "GPTQ or AWQ"},
    {"weight_packed", "compressed-tensors"},
    {"weight_scale_2", "NVFP4"},
    {"weight_scale_inv", "FP8"},
    {"weight_scale", "FP8 or INT8"},
    {"scale_weight", "scaled FP8"},
    {"absmax", "bitsandbytes"},
    {"quant_map", "bitsandbytes"},
    {"SCB", "bitsandbytes"},
    {"gate_up_proj_blocks", "MXFP4"},
    {"down_proj_blocks", "MXFP4"},
    {"comfy_quant", "a scheme of ComfyUI"},
    {"W_q", "HQQ"},
    {"weight._scale", "Quanto"},
    {"_weight_qdata", "TorchAO"}};

// In a model that is known to be quantized, these belong to a scheme too.
constexpr Types side_endings = {".scales"sv,        ".biases"sv,
                                ".SCB"sv,           ".weight_format"sv,
                                ".weight_shape"sv,  ".weight_zero_point"sv,
                                ".weight_g_idx"sv,  ".weight_global_scale"sv,
                                ".global_scale"sv,  ".pre_quant_scale"sv,
                                ".nested_absmax"sv, ".nested_quant_map"sv,
                                "proj_blocks"sv,    "proj_scales"sv,
                                "proj_scale"sv,     "_scale_inv"sv};

// They serve only the library's own kernels.
constexpr Types activation_endings = {".input_scale"sv,      ".input_global_scale"sv,
                                      ".activation_scale"sv, "proj_activation_scale"sv,
                                      ".input_zero_point"sv, ".output_scale"sv,
                                      ".q_scale"sv,          ".k_scale"sv,
                                      ".v_scale"sv,          ".kv_scale"sv,
                                      ".k_zero_point"sv,     ".v_zero_point"sv,
                                      ".scale_input"sv};

bool has_ending(std::string_view name, Types endings) {
  return std::ranges::any_of(endings,
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

bool holds_codes(const sdk::Tensor& tensor) {
  const std::string_view type = type_of(tensor);
  return (type.starts_with("f8_") || tensor.name.ends_with(".weight")) &&
         tensor.unreadable.empty() && !scaled::is_float_type(type) && type != "f64";
}

// Empty if the tensor is no sign of one.
std::string_view scheme_of(const Checkpoint& checkpoint, const std::string& name) {
  const std::string module = name.substr(0, name.rfind('.') + 1);
  const std::string dotted = "." + name;
  for (const auto& [telltale, scheme] : telltales) {
    if (dotted.ends_with(telltale) && dotted[dotted.size() - telltale.size() - 1] == '.') {
      return scheme;
    }
  }
  const auto& rest = checkpoint.rest();
  if (name.find("scale", module.size()) != std::string::npos) {
    const auto weight = rest.find(module + "weight");
    if ((weight != rest.end() && holds_codes(*weight->second)) ||
        rest.contains(module + "blocks")) {
      return "MLX, MXFP4, FP8 or the like";
    }
  }
  return {};
}

// Whatever is left of a scheme would let codes pass as values. Without settings, plain FP8 weights
// may lie beside those of another type that have scales.
void refuse_leftovers(const Checkpoint& checkpoint, const Settings& settings,
                      const std::set<std::string>& plain) {
  for (const auto& [name, tensor] : checkpoint.rest()) {
    const std::string_view scheme = scheme_of(checkpoint, name);
    if (!settings && !scheme.empty()) {
      sdk::fail_tensor(
          name, ZT_ERROR_UNSUPPORTED, "it shows that the model is quantized with ", scheme,
          ", and the tensors alone do not give the values; if a config.json has the quantization "
          "settings, name the model's folder");
    }
    const bool has_codes = holds_codes(*tensor) && !plain.contains(name) &&
                           (settings || checkpoint.taken_types().contains(type_of(*tensor)));
    if ((settings || checkpoint.changed()) && !has_ending(name, activation_endings) &&
        (!scheme.empty() || has_codes || has_ending(name, side_endings))) {
      sdk::fail_tensor(
          name, ZT_ERROR_MALFORMED, "it belongs to a quantized module that lacks a tensor",
          settings ? sdk::concat(", or that is not of the quant_method ",
                                 settings["quant_method"].to_json(), " with these settings")
                   : "");
    }
  }
}

void drop_activation_scales(const Checkpoint& checkpoint, const sdk::Edit& edit) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : checkpoint.rest()) {
    if (has_ending(name, activation_endings)) {
      edit.drop(names.emplace_back(name));
    }
  }
  if (!names.empty()) {
    edit.add_loss("tensors", sdk::quoted_list(names, 2) + ", which scale activations and no weight",
                  false);
  }
}

Scheme scheme_in(const Settings& settings) {
  const std::string method = settings.choice(
      "quant_method",
      {"fp8", "compressed-tensors", "modelopt", "gptq", "awq", "bitsandbytes", "mlx", "mxfp4"});
  return std::ranges::find(schemes, method, [](const auto& row) { return row.first; })->second;
}

void lift_model(Checkpoint& checkpoint, const Settings& settings, const sdk::Source& source,
                const sdk::Edit& edit) {
  std::set<std::string> plain;
  if (settings) {
    scheme_in(settings)(checkpoint, settings);
  } else {
    plain = lift_comfy(checkpoint, source, edit);
    for (const Scheme scheme : {lift_bitsandbytes, lift_modelopt, lift_gpt_oss, lift_fp8}) {
      scheme(checkpoint, settings);
    }
  }
  refuse_leftovers(checkpoint, settings, plain);
}

void lift(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  std::vector<TensorHandle> tensors = source.tensors();
  for (const std::string& folder : model_folders(source)) {
    const auto own = std::ranges::stable_partition(
        tensors, [&](const TensorHandle& tensor) { return !tensor->name.starts_with(folder); });
    if (own.empty()) {
      continue;
    }
    Checkpoint checkpoint(job, source, edit, folder, own);
    tensors.erase(own.begin(), own.end());
    const Settings settings = find_settings(job, source, folder);
    lift_model(checkpoint, settings, source, edit);
    if (settings || checkpoint.changed()) {
      drop_activation_scales(checkpoint, edit);
      drop_settings(job, source, folder, edit);
    }
  }
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Transform{.name = "lift", .apply = lift, .lifts = true});
}

}  // namespace
}  // namespace zt::lift

ZT_PLUGIN("lift", ZT_VERSION, zt::lift::describe)
