// MLX, whose shapes give only the bits of a row, so that the settings decide a code's width.
#include "lift/schemes.hpp"

namespace zt::lift {
namespace {

struct Mode {
  std::string_view name;
  std::string_view code_type;
  std::string_view scale_type;  // of those in u8; empty where they are floats, with biases
  std::uint32_t bits;           // 0 for any
};

constexpr Mode modes[] = {{"affine", "u32", "", 0},
                          {"mxfp4", "f4_e2m1", "f8_e8m0", 4},
                          {"nvfp4", "f4_e2m1", "f8_e4m3fn", 4},
                          {"mxfp8", "f8_e4m3fn", "f8_e8m0", 8}};

const Mode& mode_of(const Settings& settings) {
  return *std::ranges::find(
      modes, settings.choice("mode", {"affine", "mxfp4", "nvfp4", "mxfp8"}, "affine"), &Mode::name);
}

void lift_module(Module& module, const Settings& settings) {
  const Mode& mode = mode_of(settings);
  const scaled::Blocks blocks{.bits = mode.bits != 0 ? settings.bits("bits", {mode.bits})
                                                     : settings.bits("bits", {2, 3, 4, 5, 6, 8}),
                              .columns = settings.count("group_size")};
  const TensorHandle codes = module.take_codes(".weight", {"u32"}, true);
  Shape shape = codes->shape;
  const std::uint64_t row_bits = shape.back() * 32;
  shape.back() = row_bits / blocks.bits;
  if (row_bits % blocks.bits != 0 || shape.back() % blocks.columns != 0) {
    module.refuse("has rows of ", row_bits, " bits, which are no whole number of groups of ",
                  blocks.columns, " codes of ", blocks.bits, " bits");
  }
  const Shape sides = scaled::scales_shape(shape, blocks);
  std::vector<scaled::NewPart> parts = {{"data", codes, mode.code_type}};
  if (mode.scale_type.empty()) {
    parts.emplace_back("scales", module.take(".scales", float_types, sides));
    parts.emplace_back("biases", module.take(".biases", float_types, sides));
  } else {
    parts.emplace_back("scales", module.take(".scales", {mode.scale_type, "u8"}, sides),
                       mode.scale_type);
  }
  module.put(shape, blocks, parts);
}

}  // namespace

void lift_mlx(Checkpoint& checkpoint, const Settings& settings) {
  mode_of(settings);
  lift_gpt_oss(checkpoint, settings);  // mlx-lm loads those experts as they are published
  for (Module& module : checkpoint.modules_with(".weight", {"u32"})) {
    const sdk::Value own = settings[module.own_name()];
    if (own == sdk::Value::boolean(false)) {
      module.refuse("is dense by the quantization settings, but has codes");
    }
    // A module's own settings do not inherit the mode.
    const Settings inherited(
        sdk::Value::map({{"bits", settings["bits"]}, {"group_size", settings["group_size"]}}));
    lift_module(module, own.is_map() ? inherited.with(own) : settings);
  }
}

}  // namespace zt::lift
