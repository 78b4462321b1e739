// The schemes whose codes are small floats: Transformers' FP8, ModelOpt's NVFP4 and gpt-oss's
// MXFP4.
#include "lift/schemes.hpp"

namespace zt::lift {
namespace {

constexpr Types fp8_scale_types = {"f32"sv, "f16"sv, "bf16"sv, "f8_e8m0"sv, "u8"sv};
constexpr scaled::Blocks mxfp4_blocks{.bits = 4, .columns = 32};
constexpr scaled::Blocks nvfp4_blocks{.bits = 4, .columns = 16};

// The first that it has; else empty. Fused experts have no ".weight" in their names.
std::string scale_suffix(const Module& module, std::string_view weight) {
  std::vector<std::string> found = {sdk::concat(weight, "_scale_inv"),
                                    sdk::concat(weight, "_scale"), ".scale"};
  std::erase_if(found, [&](const std::string& suffix) { return !module.find(suffix); });
  if (found.size() > 1) {
    module.refuse("has more than one scale: ", sdk::quoted_list(found));
  }
  return found.empty() ? "" : found[0];
}

// A row or a whole matrix. Edge blocks may be short, so no other block size follows from the
// shapes.
std::optional<scaled::Blocks> evident_blocks(const Shape& shape, const TensorHandle& scale) {
  for (const std::uint64_t rows : {std::uint64_t{1}, shape[shape.size() - 2]}) {
    const scaled::Blocks blocks{.rows = rows, .columns = shape.back()};
    if (scale->shape == scaled::scales_shape(shape, blocks)) {
      return blocks;
    }
  }
  return std::nullopt;
}

void lift_fp8_module(Module& module, std::string_view weight, const Settings& settings) {
  std::string suffix = scale_suffix(module, weight);
  if (suffix.empty() && !settings) {
    return;
  }
  suffix = suffix.empty() ? sdk::concat(weight, "_scale_inv") : suffix;
  const TensorHandle codes = module.take_codes(weight, {"f8_e4m3fn"}, true);
  const Shape& shape = codes->shape;
  const TensorHandle found = module.find(suffix);
  if (!found || (found->shape.size() < 2 && shape.size() == 2)) {
    const TensorHandle scale = module.take_scalar(suffix, fp8_scale_types);
    module.put(shape, {.rows = shape[0], .columns = shape[1]},
               {{"data", codes}, scales_part(scale)}, weight);
    return;
  }
  std::optional<scaled::Blocks> blocks = evident_blocks(shape, found);
  if (settings.has("weight_block_size")) {
    const auto [rows, columns] = settings.block("weight_block_size");
    blocks = scaled::Blocks{.rows = rows, .columns = columns};
  } else if (!blocks) {
    module.refuse(
        "has FP8 scales for blocks, whose size only a weight_block_size in the quantization_config "
        "of config.json can give",
        settings ? "" : "; name the model's folder");
  }
  const TensorHandle scale =
      module.take(suffix, fp8_scale_types, scaled::scales_shape(shape, *blocks));
  module.put(shape, *blocks, {{"data", codes}, scales_part(scale)}, weight);
}

// In an FP8 checkpoint, a weight in i8 has two E2M1 codes to a byte.
void lift_fp4_module(Module& module) {
  const std::string suffix = scale_suffix(module, ".weight");
  const TensorHandle codes = module.take_codes(".weight", {"i8"}, true);
  const Shape shape = unpacked_nibbles(codes->shape);
  const TensorHandle scale = module.take(suffix.empty() ? ".scale" : suffix, fp8_scale_types,
                                         scaled::scales_shape(shape, mxfp4_blocks));
  module.put(shape, mxfp4_blocks, {{"data", codes, "f4_e2m1"}, scales_part(scale)});
}

}  // namespace

Shape unpacked_nibbles(Shape shape) {
  shape.back() *= 2;
  return shape;
}

void lift_fp8(Checkpoint& checkpoint, const Settings& settings) {
  settings.choice("fmt", {"e4m3"}, "e4m3");
  for (Module& module : checkpoint.modules_with(".weight", {"f8_e4m3fn"})) {
    lift_fp8_module(module, ".weight", settings);
  }
  for (Module& module : checkpoint.modules_with("", {"f8_e4m3fn"})) {
    if (module.find("") && (module.find("_scale_inv") || module.find("_scale"))) {
      lift_fp8_module(module, "", settings);
    }
  }
  for (Module& module :
       settings ? checkpoint.modules_with(".weight", {"i8"}) : std::vector<Module>()) {
    lift_fp4_module(module);
  }
}

void lift_modelopt(Checkpoint& checkpoint, const Settings& settings) {
  if (settings && settings.choice("quant_algo", {"nvfp4", "fp8"}) == "fp8") {
    lift_fp8(checkpoint, settings);
    return;
  }
  const scaled::Blocks blocks{
      .bits = 4,
      .columns = settings.has("group_size") ? settings.count("group_size") : nvfp4_blocks.columns};
  for (Module& module : checkpoint.modules_with(".weight", {"u8"})) {
    if (settings || module.find(".weight_scale_2")) {
      const TensorHandle codes = module.take_codes(".weight", {"u8"});
      const Shape shape = unpacked_nibbles(codes->shape);
      module.put(shape, blocks,
                 {{"data", codes, "f4_e2m1"},
                  {"scales", module.take(".weight_scale", {"f8_e4m3fn"},
                                         scaled::scales_shape(shape, blocks))},
                  {"multiplier",
                   in_f32(module.job(), module.take_scalar(".weight_scale_2", float_types))}});
    }
  }
}

// The blocks lie as [experts, outputs, inputs], and the dense tensor has the last two swapped.
void lift_gpt_oss(Checkpoint& checkpoint, const Settings& settings) {
  for (Module& module : checkpoint.modules_with("_blocks", {"u8"})) {
    if (!settings && !module.find("_scales")) {
      continue;
    }
    const TensorHandle codes = module.take_codes("_blocks", {"u8"}, true);
    const Shape& stored = codes->shape;
    if (stored.size() != 4 || stored[1] % 8 != 0 || stored[3] != mxfp4_blocks.columns / 2) {
      module.refuse("must have blocks of the shape [experts, a multiple of 8, groups, 16]");
    }
    const TensorHandle scales =
        module.take("_scales", e8m0_types, {stored[0], stored[1], stored[2]});
    module.put(module.transposer().mxfp4(
        module.make({.name = module.name(),
                     .shape = {stored[0], stored[1], stored[2] * mxfp4_blocks.columns},
                     .layout = scaled::scaled_layout,
                     .attributes = mxfp4_blocks.attributes()},
                    {{"data", codes, "f4_e2m1"}, scales_part(scales)})));
  }
}

}  // namespace zt::lift
