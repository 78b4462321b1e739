// ComfyUI's scaled FP8, which has no settings: a weight has one scale, or one for each row.
#include "lift/schemes.hpp"

namespace zt::lift {
namespace {

constexpr Types fp8_types = {"f8_e4m3fn"sv, "f8_e5m2"sv};
// What tells ComfyUI to look for scales: an older file's tensor, and a newer one's tensors and key.
constexpr std::string_view file_marker = ".scaled_fp8";
constexpr std::string_view module_marker = ".comfy_quant";
constexpr std::string_view marker_key = "_quantization_metadata";

bool fits(const TensorHandle& scale, const Shape& shape) {
  return scaled::is_float_type(type_of(*scale)) && shape.size() >= 2 &&
         (scale.elements() == 1 || (scale.elements() == shape[0] && scale->shape[0] == shape[0]));
}

// The layout wants a scale for each matrix, and a convolution's row is many of those.
TensorHandle repeated(const sdk::Job& job, const TensorHandle& scale, std::uint64_t count) {
  if (count == scale.elements()) {
    return scale;
  }
  const std::uint64_t times = count / scale.elements();
  const auto values = [scale, times](std::uint64_t first, std::span<float> out) {
    std::vector<float> some(sdk::ceil_div((first % times) + out.size(), times));
    scale.read_values(first / times, some);
    for (std::size_t i = 0; i < out.size(); ++i) {
      out[i] = some[((first % times) + i) / times];
    }
  };
  const sdk::Part part = scaled::make_part("data", "f32", count * sizeof(float));
  return sdk::compute(job, {.tensor = {.name = scale->name, .shape = {count}, .parts = {part}},
                            .inputs = {{scale}},
                            .values = values});
}

// Leaves alone a weight with no such scale, and then gives false.
bool lift_module(Module& module) {
  const std::string_view suffix = module.find(".scale_weight") ? ".scale_weight" : ".weight_scale";
  const Shape shape = module.find(".weight")->shape;
  if (const TensorHandle found = module.find(suffix); !found || !fits(found, shape)) {
    return false;
  }
  const TensorHandle codes = module.take_codes(".weight", fp8_types, true);
  const TensorHandle scale = module.take(suffix, float_types);
  if (module.find(module_marker)) {
    module.take(module_marker, {"u8"});
  }
  const bool by_row = shape.size() == 2 && scale.elements() > 1;
  const scaled::Blocks blocks{.rows = by_row ? 1 : shape[shape.size() - 2],
                              .columns = shape.back()};
  const std::uint64_t count = codes.elements() / (blocks.rows * blocks.columns);
  module.put(shape, blocks, {{"data", codes}, {"scales", repeated(module.job(), scale, count)}});
  return true;
}

bool is_marked(const Checkpoint& checkpoint, const sdk::Source& source) {
  return source.attributes().contains(marker_key) ||
         std::ranges::any_of(checkpoint.rest(), [](const auto& entry) {
           const std::string name = "." + entry.first;
           return name.ends_with(file_marker) || name.ends_with(module_marker) ||
                  name.ends_with(".scale_weight");
         });
}

std::string role_of(const Module& module) {
  return module.name().substr(module.name().rfind('.') + 1);
}

// With no marker, a weight has lost its scale if its like in another layer has one.
std::set<std::string> lift_modules(Checkpoint& checkpoint, bool marked) {
  std::set<std::string> scaled_roles;
  for (Module& module : checkpoint.modules_with(".weight", fp8_types)) {
    if (lift_module(module)) {
      scaled_roles.insert(role_of(module));
    }
  }
  std::set<std::string> plain;
  for (const Module& module : checkpoint.modules_with(".weight", fp8_types)) {
    if (marked || (checkpoint.changed() && !scaled_roles.contains(role_of(module)))) {
      plain.insert(module.name() + ".weight");
    }
  }
  return plain;
}

}  // namespace

std::set<std::string> lift_comfy(Checkpoint& checkpoint, const sdk::Source& source,
                                 const sdk::Edit& edit) {
  std::set<std::string> plain = lift_modules(checkpoint, is_marked(checkpoint, source));
  // Its other schemes have the names of ModelOpt's, and nothing says that they are packed alike.
  for (const Module& module : checkpoint.modules_with(".weight", {"u8", "i8"})) {
    if (module.find(module_marker) || source.attributes().contains(marker_key)) {
      sdk::fail_tensor(module.name() + ".weight", ZT_ERROR_UNSUPPORTED,
                       "ComfyUI has quantized it, and of its schemes only scaled FP8 can be read");
    }
  }
  if (!checkpoint.changed()) {
    return plain;
  }
  edit.set_attribute(marker_key, {});
  for (Module& module : checkpoint.modules_with(file_marker.substr(1))) {
    if (const TensorHandle marker = module.find(file_marker.substr(1));
        sdk::concat(".", marker->name).ends_with(file_marker)) {
      edit.drop(module.take(file_marker.substr(1), {type_of(*marker)})->name);
    }
  }
  return plain;
}

}  // namespace zt::lift
