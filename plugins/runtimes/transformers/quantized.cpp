// The quantized checkpoints that Transformers loads: their tensors and their quantization_config.
#include <set>

#include "common/shape_text.hpp"
#include "runtimes/common/architectures/config.hpp"
#include "transformers/modules.hpp"
#include "transformers/side_tensors.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using architectures::with_path;
using scaled::Format;
using sdk::TensorHandle;
using sdk::Value;

struct Writer {
  const sdk::Job& job;
  const sdk::Edit& edit;
  SideTensors sides;
  std::string_view float_type;
};

bool has_float_scales(const sdk::Tensor& weight) {
  return weight.layout == scaled::scaled_layout && scaled::has_only(weight, {"data", "scales"}) &&
         scaled::is_float_type(scaled::type_of(*weight.find("scales")));
}

std::string fp8_settings(const sdk::Tensor& weight, std::string_view /*float_type*/) {
  constexpr std::uint64_t side = 128;
  if (!has_float_scales(weight)) {
    return {};
  }
  const Format format(weight);
  const bool fits = format.code == scaled::Code::E4m3 && format.blocks.rows == side &&
                    format.blocks.columns == side && format.rows % side == 0 &&
                    format.columns % side == 0;
  return fits
             ? R"({"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]})"
             : "";
}

void write_fp8(Writer& writer, const TensorHandle& weight) {
  writer.sides.add_part(weight, ".weight", "data", weight->shape);
  writer.sides.add_part(weight, ".weight_scale_inv", "scales",
                        scaled::scales_shape(weight->shape, Format(*weight).blocks));
}

// `group` has the members of the one group but its targets.
std::string compressed_tensors(std::string_view format, std::string_view group) {
  return sdk::concat(
      R"({"quant_method": "compressed-tensors", "format": ")", format,
      R"(", "quantization_status": "compressed", "config_groups": {"group_0": {"targets": ["Linear"], )",
      group, "}}}");
}

std::string compressed_settings(const sdk::Tensor& weight, std::string_view /*float_type*/) {
  if (!has_float_scales(weight)) {
    return {};
  }
  const Format format(weight);
  const scaled::Blocks& blocks = format.blocks;
  if (format.code == scaled::Code::E4m3 && blocks.rows == 1 && format.groups() == 1) {
    constexpr std::string_view fp8 = R"("num_bits": 8, "type": "float", "symmetric": true)";
    return compressed_tensors(
        "float-quantized",
        sdk::concat(R"("weights": {)", fp8, R"(, "strategy": "channel"}, "input_activations": {)",
                    fp8, R"(, "strategy": "token", "dynamic": true})"));
  }
  const bool packs = weight.find("data")->dtype == ZT_DTYPE_U32 && blocks.rows == 1 &&
                     (blocks.bits == 4 || blocks.bits == 8) &&
                     blocks.zero_point == 1U << (blocks.bits - 1) &&
                     format.columns % blocks.columns == 0;
  return packs
             ? compressed_tensors(
                   "pack-quantized",
                   sdk::concat(
                       R"("weights": {"num_bits": )", blocks.bits,
                       R"(, "type": "int", "symmetric": true, "strategy": "group", "group_size": )",
                       blocks.columns, "}"))
             : "";
}

void write_compressed(Writer& writer, const TensorHandle& weight) {
  const Format format(*weight);
  if (format.code == scaled::Code::E4m3) {
    writer.sides.add_part(weight, ".weight", "data", weight->shape);
  } else {
    writer.edit.drop(weight->name);
    writer.sides.add_part(weight, ".weight_packed", "data", words_shape(*weight), "i32");
    writer.sides.add_constant(weight, ".weight_shape", "i64",
                              std::as_bytes(std::span(weight->shape)));
  }
  writer.sides.add_part(weight, ".weight_scale", "scales",
                        scaled::scales_shape(weight->shape, format.blocks));
}

std::string nf4_settings(const sdk::Tensor& weight, std::string_view float_type) {
  const bool fits = weight.layout == scaled::codebook_layout &&
                    weight.find("scales")->dtype == ZT_DTYPE_F32 &&
                    weight.attributes["block_size"].as_unsigned() == 64 &&
                    std::ranges::equal(scaled::read_numbers(*weight.find("codebook"), 0, 16),
                                       scaled::nf4_codebook);
  return fits
             ? sdk::concat(
                   R"({"quant_method": "bitsandbytes", "load_in_4bit": true, "bnb_4bit_quant_type": "nf4", )"
                   R"("bnb_4bit_use_double_quant": false, "bnb_4bit_quant_storage": "uint8", "bnb_4bit_compute_dtype": ")",
                   torch_dtype_of(float_type), "\"}")
             : "";
}

void write_nf4(Writer& writer, const TensorHandle& weight) {
  const std::string state = sdk::concat(R"({"quant_type": "nf4", "blocksize": 64, "dtype": ")",
                                        torch_dtype_of(writer.float_type), R"(", "shape": [)",
                                        weight->shape[0], ", ", weight->shape[1], "]}");
  writer.sides.add_part(weight, ".weight", "data", {weight->find("data")->length, 1});
  writer.sides.add_part(weight, ".weight.absmax", "scales",
                        {weight->find("scales")->length / sizeof(float)});
  writer.sides.add_part(weight, ".weight.quant_map", "codebook", {scaled::nf4_codebook.size()});
  writer.sides.add_constant(weight, ".weight.quant_state.bitsandbytes__nf4", "u8",
                            sdk::as_bytes(state));
}

std::string mxfp4_settings(const sdk::Tensor& weight, std::string_view /*float_type*/) {
  return is_mxfp4_stack(weight) ? R"({"quant_method": "mxfp4"})" : "";
}

void write_mxfp4(Writer& writer, const TensorHandle& weight) {
  writer.sides.add_mxfp4_stack(weight);
}

struct Scheme {
  std::string_view method;
  // As JSON; empty if the scheme cannot hold the weight.
  std::string (*settings)(const sdk::Tensor& weight, std::string_view float_type);
  void (*write)(Writer&, const TensorHandle& weight);
  std::string_view dense_key;     // of the list of the linear layers that are not quantized
  std::string_view regex_prefix;  // in that list
  bool for_stacks = false;        // of experts, and else for matrices
};

constexpr Scheme schemes[] = {
    {"fp8", fp8_settings, write_fp8, "modules_to_not_convert", ""},
    {"compressed-tensors", compressed_settings, write_compressed, "ignore", "re:"},
    {"bitsandbytes", nf4_settings, write_nf4, "llm_int8_skip_modules", ""},
    {"mxfp4", mxfp4_settings, write_mxfp4, "modules_to_not_convert", "", true}};

Value settings_for(const Writer& writer, const Modules& modules, const sdk::Tensor& weight) {
  const ModuleKind kind = modules.kind_of(weight);
  for (const Scheme& scheme : schemes) {
    if (scheme.for_stacks ? kind != ModuleKind::Stack
                          : kind != ModuleKind::Linear && kind != ModuleKind::Expert) {
      continue;
    }
    if (const std::string settings = scheme.settings(weight, writer.float_type);
        !settings.empty()) {
      return writer.job.parse_json(settings);
    }
  }
  return {};
}

// The first of the experts that these settings would leave dense; else no tensor.
TensorHandle find_dense_expert(const Writer& writer, const Modules& modules,
                               const std::vector<TensorHandle>& tensors, const Value& settings) {
  const auto found = std::ranges::find_if(tensors, [&](const TensorHandle& tensor) {
    return modules.kind_of(*tensor) == ModuleKind::Expert &&
           !(scaled::is_lifted(*tensor) && settings_for(writer, modules, *tensor) == settings);
  });
  return found != tensors.end() ? *found : TensorHandle();
}

// A tied head is such a layer too, though it has no tensor. Transformers renames towers as it loads
// them, and makes one module of a layer's experts.
Value list_dense_layers(const Scheme& scheme, const Modules& modules,
                        const std::vector<TensorHandle>& tensors,
                        const std::set<std::string>& packed) {
  std::set<std::string> names = {"lm_head"};
  for (const TensorHandle& tensor : tensors) {
    const ModuleKind kind = modules.kind_of(*tensor);
    const std::string_view tower = tower_of(tensor->name);
    if (!tower.empty()) {
      names.insert(sdk::concat(scheme.regex_prefix, ".*", tower, ".*"));
    } else if (packed.contains(tensor->name)) {
      continue;
    } else if (kind == ModuleKind::Expert || kind == ModuleKind::Stack) {
      const std::string module = module_of(*tensor);
      const std::size_t end = module.find(".experts.");
      names.insert(module.substr(0, end != std::string::npos ? end : module.rfind('.')) +
                   ".experts");
    } else if (kind != ModuleKind::Other && kind != ModuleKind::Embedding) {
      names.insert(module_of(*tensor));
    }
  }
  return sdk::hint_names({names.begin(), names.end()});
}

}  // namespace

void write_quantized(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  const std::vector<TensorHandle> weights = lifted_weights(source);
  if (weights.empty()) {
    return;
  }
  const std::vector<TensorHandle> tensors = source.tensors();
  const Modules modules(job, source);
  Writer writer{job, edit, {job, edit}, float_type_for(*weights[0], tensors)};
  std::vector<Value> wishes(weights.size());
  std::ranges::transform(weights, wishes.begin(), [&](const TensorHandle& weight) {
    return settings_for(writer, modules, *weight);
  });
  const Value settings = most_common(wishes);
  const Scheme* scheme =
      std::ranges::find(schemes, sdk::text_or(settings["quant_method"], ""), &Scheme::method);
  // Transformers makes one module of the experts, so they are all dense or none is.
  const TensorHandle dense_expert = find_dense_expert(writer, modules, tensors, settings);
  if (dense_expert && sdk::text_or(settings["format"], "") == "pack-quantized") {
    sdk::fail_tensor(dense_expert->name, ZT_ERROR_UNSUPPORTED, "this expert, of the shape ",
                     common::shape_text(dense_expert->shape),
                     ", would be dense, and Transformers loads none such beside packed integers");
  }
  std::set<std::string> packed;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (!settings.is_null() && wishes[i] == settings &&
        !(dense_expert && modules.kind_of(*weights[i]) == ModuleKind::Expert)) {
      scheme->write(writer, weights[i]);
      packed.insert(weights[i]->name);
    } else {
      writer.sides.add_values(weights[i]);
    }
  }
  writer.sides.put("Transformers");
  if (!settings.is_null()) {
    const Value complete = with_path(settings, scheme->dense_key,
                                     list_dense_layers(*scheme, modules, tensors, packed));
    architectures::write_json(edit, architectures::config_name,
                              with_path(modules.config(), "quantization_config", complete));
  }
}

}  // namespace zt::transformers
