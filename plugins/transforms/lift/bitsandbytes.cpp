// bitsandbytes: four bits with a codebook, or eight with a scale for each row.
#include "lift/schemes.hpp"

namespace zt::lift {
namespace {

using sdk::Value;

constexpr std::string_view state_prefix = ".weight.quant_state.bitsandbytes__";
constexpr Types quant_types = {"nf4"sv, "fp4"sv};

Settings read_state(Module& module, std::string_view type) {
  const TensorHandle bytes = module.take(sdk::concat(state_prefix, type), {"u8"});
  module.job().check_limit(ZT_LIMIT_STRING_BYTES, bytes.elements(), "the state");
  const auto text = scaled::read_items<char>(bytes->parts[0], 0, bytes.elements());
  Settings state(module.job().parse_json({text.data(), text.size()}));
  state.choice("quant_type", {type});
  return state;
}

Shape shape_in(const Settings& state) {
  const Value extents = state["shape"];
  Shape shape(extents.is_array() ? extents.size() : 0);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    shape[i] = sdk::number_or(extents.item(i), 0);
  }
  if (shape.empty() || sdk::element_count(shape).value_or(0) == 0) {
    state.refuse("shape", "that of a weight");
  }
  return shape;
}

void lift_four_bits(Module& module, std::string_view type) {
  const Settings state = read_state(module, type);
  const Shape shape = shape_in(state);
  const std::uint64_t count = sdk::element_count(shape).value_or(0);
  const std::uint64_t size = state.count("blocksize");
  const std::uint64_t blocks = sdk::ceil_div(count, size);
  const bool nested = state.has("nested_blocksize");

  // With another bnb_4bit_quant_storage, the same bytes pass for floats.
  const TensorHandle codes = module.take(".weight", {"u8", "i8", "f16", "bf16", "f32"});
  if (codes->parts[0].length != sdk::ceil_div(count, 2)) {
    module.refuse("has ", codes->parts[0].length, " bytes of codes, but its state gives it ", count,
                  " elements");
  }
  Value::Entries attributes = {{"block_size", Value::integer(size)}};
  std::vector<scaled::NewPart> parts = {
      {"data", codes, "u8"},
      {"scales", nested ? module.take(".weight.absmax", {"u8"}, {blocks})
                        : module.take(".weight.absmax", float_types, {blocks})},
      {"codebook", in_f32(module.job(), module.take(".weight.quant_map", float_types, {16}))}};
  if (nested) {
    const std::uint64_t nested_blocks = std::min(state.count("nested_blocksize"), blocks);
    attributes.emplace_back("nested_size", Value::integer(nested_blocks * size));
    attributes.emplace_back("nested_offset",
                            Value::real(state["nested_offset"].as_double("nested_offset")));
    parts.emplace_back(
        "nested_codebook",
        in_f32(module.job(), module.take(".weight.nested_quant_map", float_types, {256})));
    parts.emplace_back("nested_scales", module.take(".weight.nested_absmax", float_types,
                                                    {sdk::ceil_div(blocks, nested_blocks)}));
  }
  module.put(module.make({.name = codes->name,
                          .shape = shape,
                          .layout = scaled::codebook_layout,
                          .attributes = Value::map(attributes)},
                         parts));
}

void lift_eight_bits(Module& module) {
  static constexpr float largest_code = 127;
  const TensorHandle codes = module.take_codes(".weight", {"i8"});
  const TensorHandle scales = module.take(".SCB", float_types, {codes->shape[0]});
  const TensorHandle format = module.take_scalar(".weight_format", {"u8"});
  if (const int order = scaled::read_items<std::uint8_t>(format->parts[0], 0, 1)[0]; order != 0) {
    module.refuse("has the weight_format ", order, ", and only 0, by rows, can be read");
  }
  const TensorHandle divisor = scaled::constant(module.job(), codes->name, "f32",
                                                std::as_bytes(std::span(&largest_code, 1)));
  module.put(codes->shape, {.columns = codes->shape[1]},
             {{"data", codes}, {"scales", scales}, {"divisor", divisor}});
}

void refuse_disguised_codes(Checkpoint& checkpoint) {
  for (const Module& module : checkpoint.modules_with(".weight")) {
    const Shape shape = module.find(".weight")->shape;
    if (shape.size() == 2 && shape[0] > 1 && shape[1] == 1) {
      module.refuse("lacks the tensor '", module.name(), state_prefix, "nf4' or '__fp4'");
    }
  }
}

}  // namespace

void lift_bitsandbytes(Checkpoint& checkpoint, const Settings& settings) {
  const bool eight_bits = settings.flag("load_in_8bit", false);
  if (eight_bits || !settings) {
    for (Module& module : checkpoint.modules_with(".SCB")) {
      lift_eight_bits(module);
    }
  }
  if (eight_bits) {
    return;
  }
  settings.choice("bnb_4bit_quant_type", quant_types, "fp4");
  for (const std::string_view type : quant_types) {
    for (Module& module : checkpoint.modules_with(sdk::concat(state_prefix, type))) {
      sdk::in_tensor(module.name() + ".weight", [&] { lift_four_bits(module, type); });
    }
  }
  if (settings) {
    refuse_disguised_codes(checkpoint);
  }
}

}  // namespace zt::lift
