// compressed-tensors, where each group of modules has settings and perhaps a format of its own.
#include "common/shape_text.hpp"
#include "lift/pattern.hpp"
#include "lift/schemes.hpp"

namespace zt::lift {
namespace {

using Parts = std::vector<scaled::NewPart>;

constexpr Types formats = {"float-quantized"sv,      "int-quantized"sv,  "naive-quantized"sv,
                           "mxfp8-quantized"sv,      "pack-quantized"sv, "mxfp4-pack-quantized"sv,
                           "nvfp4-pack-quantized"sv, "dense"sv};

struct Group {
  Settings weights;
  std::string format;
  std::vector<std::string> names;  // of modules or classes
  std::vector<Pattern> patterns{};
};

std::vector<Group> read_groups(const Settings& settings) {
  if (sdk::text_or(settings["format"], "") != "mixed-precision") {
    settings.choice("format", formats, "dense");
  }
  Settings(settings["sparsity_config"]).choice("format", {"dense"}, "dense");
  if (Settings(settings["transform_config"])) {
    sdk::fail(
        ZT_ERROR_UNSUPPORTED,
        "the quantization settings have a transform_config, whose rotations cannot be undone");
  }
  std::vector<Group> groups;
  for (const auto& entry : sdk::entries_of(settings["config_groups"])) {
    const Settings stated(entry.second);
    if (!stated.has("weights")) {
      continue;
    }
    Group& group = groups.emplace_back(
        Group{Settings(stated["weights"]),
              (stated.has("format") ? stated : settings).choice("format", formats),
              sdk::names_in(stated["targets"])});
    for (const std::string& target : group.names) {
      if (target.starts_with("re:")) {
        group.patterns.push_back(compile_pattern(target.substr(3)));
      }
    }
  }
  return groups;
}

// How well a group names a module: by its name, a regex, its likely class or any other; 0 if not.
int precedence(const Group& group, const std::string& module) {
  const bool embeds = module.substr(module.rfind('.') + 1).find("embed") != std::string::npos &&
                      !module.ends_with("embed_out");
  const auto is_class = [](const std::string& name) { return name[0] >= 'A' && name[0] <= 'Z'; };
  if (std::ranges::count(group.names, module) != 0) {
    return 4;
  }
  if (std::ranges::any_of(group.patterns,
                          [&](const Pattern& pattern) { return pattern(module); })) {
    return 3;
  }
  if (std::ranges::count(group.names, embeds ? "Embedding" : "Linear") != 0) {
    return 2;
  }
  return std::ranges::any_of(group.names, is_class) ? 1 : 0;
}

const Group& group_of(const std::vector<Group>& groups, const Module& module) {
  const auto rank = [&](const Group& group) { return precedence(group, module.own_name()); };
  const auto best = std::ranges::max_element(groups, {}, rank);
  if (best == groups.end() || rank(*best) == 0 || best->format == "dense") {
    module.refuse("has codes, but is no target of a compressed group in the quantization settings");
  }
  return *best;
}

struct Scales {
  scaled::Blocks blocks;
  TensorHandle tensor;
};

Scales take_scales(Module& module, const Settings& weights, const Shape& shape, std::uint32_t bits,
                   Types types) {
  const std::string strategy =
      weights.choice("strategy", {"tensor", "channel", "group", "tensor_group", "block"},
                     weights.has("group_size") ? "group" : "tensor");
  scaled::Blocks blocks{.bits = bits, .columns = shape[1]};
  if (strategy == "tensor") {
    blocks.rows = shape[0];
    return {blocks, module.take_scalar(".weight_scale", types)};
  }
  if (strategy == "block") {
    std::tie(blocks.rows, blocks.columns) = weights.block("block_structure");
  } else if (strategy != "channel") {
    blocks.columns = weights.count("group_size");
  }
  return {blocks, module.take(".weight_scale", types, scaled::scales_shape(shape, blocks))};
}

// Early versions stored zeros for a symmetric weight.
void drop_idle_zeros(Module& module) {
  if (module.find(".weight_zero_point")) {
    const TensorHandle zeros = module.take(".weight_zero_point", {"i8", "f8_e4m3fn"});
    scaled::for_all_numbers(zeros->parts[0], [&](const std::vector<float>& numbers) {
      if (std::ranges::any_of(numbers, [](float number) { return number != 0; })) {
        module.refuse("has zero points, but is symmetric by the quantization settings");
      }
    });
  }
}

void take_group_index(Module& module, const Settings& weights, const Shape& shape,
                      const Scales& scales, Parts& parts) {
  const std::string order = sdk::text_or(weights["actorder"], "");
  if (module.find(".weight_g_idx") || order == "group" || order == "dynamic" ||
      sdk::is_set(weights["actorder"])) {
    module.take_group_index(".weight_g_idx", shape[1], scales.blocks.columns, parts);
  }
}

// One code to a byte.
void lift_unpacked(Module& module, const Group& group) {
  const Settings& weights = group.weights;
  const bool is_float = weights.choice("type", {"int", "float"}, "int") == "float";
  const TensorHandle codes = module.take_codes(".weight", {is_float ? "f8_e4m3fn" : "i8"});
  const Scales scales = take_scales(module, weights, codes->shape, 8,
                                    group.format == "mxfp8-quantized" ? e8m0_types : float_types);
  Parts parts = {{"data", codes}, scales_part(scales.tensor)};
  if (weights.flag("symmetric", true)) {
    drop_idle_zeros(module);
  } else {
    parts.emplace_back("zeros", module.take(".weight_zero_point", {"i8"}, scales.tensor->shape));
  }
  take_group_index(module, weights, codes->shape, scales, parts);
  module.put(codes->shape, scales.blocks, parts);
}

Shape take_shape(Module& module, const TensorHandle& codes, std::uint32_t bits) {
  const TensorHandle stored = module.take(".weight_shape", {"i64", "i32"}, {2});
  const sdk::Part& part = stored->parts[0];
  Shape shape(2);
  if (part.dtype == ZT_DTYPE_I64) {
    shape = scaled::read_items<std::uint64_t>(part, 0, 2);
  } else {
    std::ranges::copy(scaled::read_items<std::uint32_t>(part, 0, 2), shape.begin());
  }
  if (shape[0] != codes->shape[0] ||
      sdk::ceil_div(sdk::checked_mul(shape[1], bits).value_or(0), 32) != codes->shape[1]) {
    module.refuse("has the weight_shape ", common::shape_text(shape), ", which codes of ", bits,
                  " bits do not pack to its ", common::shape_text(codes->shape), " words");
  }
  return shape;
}

void lift_integers(Module& module, const Settings& weights) {
  weights.choice("type", {"int"}, "int");
  const std::uint32_t bits = weights.bits("num_bits", {1, 2, 3, 4, 5, 6, 7, 8});
  const TensorHandle codes = module.take_codes(".weight_packed", {"i32"});
  const Shape shape = take_shape(module, codes, bits);
  Scales scales = take_scales(module, weights, shape, bits, float_types);
  Parts parts = {{"data", codes, "u32"}, scales_part(scales.tensor)};
  if (weights.flag("symmetric", true)) {
    drop_idle_zeros(module);
    scales.blocks.zero_point = 1U << (bits - 1);
  } else {
    const Shape sides = scaled::scales_shape(shape, scales.blocks);
    const TensorHandle words =
        module.take(".weight_zero_point", {"i32"}, {sdk::ceil_div(sides[0] * bits, 32), sides[1]});
    parts.emplace_back("zeros", unpack_zeros(module.job(), words, sides, {.bits = bits}));
  }
  take_group_index(module, weights, shape, scales, parts);
  module.put(shape, scales.blocks, parts);
}

void lift_fp4(Module& module, const Settings& weights, bool has_global_scale) {
  weights.choice("type", {"float"});
  const std::uint32_t bits = weights.bits("num_bits", {4});
  const TensorHandle codes = module.take_codes(".weight_packed", {"u8"});
  const Shape shape = unpacked_nibbles(codes->shape);
  const Scales scales = has_global_scale ? take_scales(module, weights, shape, bits, {"f8_e4m3fn"})
                                         : take_scales(module, weights, shape, bits, e8m0_types);
  Parts parts = {{"data", codes, "f4_e2m1"}, scales_part(scales.tensor)};
  if (has_global_scale) {
    parts.emplace_back(
        "divisor", in_f32(module.job(), module.take_scalar(".weight_global_scale", float_types)));
  }
  drop_idle_zeros(module);
  module.put(shape, scales.blocks, parts);
}

void lift_module(Module& module, const Group& group) {
  if (group.format == "pack-quantized") {
    lift_integers(module, group.weights);
  } else if (group.format.ends_with("pack-quantized")) {
    lift_fp4(module, group.weights, group.format.starts_with("nvfp4"));
  } else {
    lift_unpacked(module, group);
  }
}

}  // namespace

void lift_compressed_tensors(Checkpoint& checkpoint, const Settings& settings) {
  const std::vector<Group> groups = read_groups(settings);
  for (Module& module : checkpoint.modules_with(".weight_packed")) {
    lift_module(module, group_of(groups, module));
  }
  for (Module& module : checkpoint.modules_with(".weight", {"f8_e4m3fn", "i8"})) {
    lift_module(module, group_of(groups, module));
  }
}

}  // namespace zt::lift
