// GPTQ and AWQ, which store a weight transposed.
#include "lift/pattern.hpp"
#include "lift/schemes.hpp"

namespace zt::lift {
namespace {

constexpr std::uint32_t word_bits = 32;
// From the lowest, the nibbles of an AWQ word are its outputs 0, 2, 4, 6, 1, 3, 5, 7.
constexpr scaled::Transposer::Order awq_order = {0, 4, 1, 5, 2, 6, 3, 7};

std::uint64_t group_size(const Settings& settings, std::uint64_t columns) {
  return settings["group_size"] == sdk::Value::integer(-1) ? columns : settings.count("group_size");
}

// Both keep these two as [groups, outputs].
std::vector<scaled::NewPart> take_scales_and_zeros(Module& module, const Shape& shape,
                                                   const scaled::Blocks& blocks,
                                                   PackedZeros packing) {
  const std::uint64_t rows = shape[0];
  const std::uint64_t groups = sdk::ceil_div(shape[1], blocks.columns);
  const std::uint64_t words = sdk::ceil_div(rows * blocks.bits, word_bits);
  const TensorHandle scales = module.take(".scales", float_types, {groups, rows});
  const TensorHandle zeros = module.take(".qzeros", {"i32"}, {groups, words});
  const scaled::Transposer& transposer = module.transposer();
  return {{"scales", transposer.items(scales, groups, rows), type_of(*scales)},
          {"zeros", unpack_zeros(module.job(), transposer.items(zeros, groups, words),
                                 {rows, groups}, packing)}};
}

void lift_gptq_module(Module& module, const Settings& settings, bool less_one) {
  const std::uint32_t bits = settings.bits("bits", {2, 3, 4, 8});
  const TensorHandle codes = module.take_codes(".qweight", {"i32"});
  const std::uint64_t words = codes->shape[0];
  if (words * word_bits % bits != 0) {
    module.refuse("has columns of ", words, " words, which are no whole number of codes of ", bits,
                  " bits");
  }
  const Shape shape = {codes->shape[1], words * word_bits / bits};
  const scaled::Blocks blocks{.bits = bits, .columns = group_size(settings, shape[1])};
  auto parts = take_scales_and_zeros(module, shape, blocks, {.bits = bits, .less_one = less_one});
  parts.insert(parts.begin(), {"data", module.transposer().items(codes, words, shape[0]), "u32"});
  if (module.find(".g_idx") || (settings.flag("desc_act", false) && blocks.columns < shape[1])) {
    module.take_group_index(".g_idx", shape[1], blocks.columns, parts);
  }
  module.put(shape, blocks, parts);
}

// The first entry of `dynamic` that matches gives a module its own settings. One that starts with
// "-:" leaves it dense, which its tensors then show.
std::vector<std::pair<Pattern, sdk::Value>> overrides_of(const Settings& settings) {
  std::vector<std::pair<Pattern, sdk::Value>> overrides;
  for (const auto& [key, value] : sdk::entries_of(settings["dynamic"])) {
    const bool has_sign = key.starts_with("+:") || key.starts_with("-:");
    overrides.emplace_back(compile_pattern(key.substr(has_sign ? 2 : 0)), value);
  }
  return overrides;
}

const char* format_key(const Settings& settings) {
  return settings.has("checkpoint_format") ? "checkpoint_format" : "format";
}

}  // namespace

// GPTQModel subtracts its ones from a whole word, so that a zero point of 0 borrows from the next.
// Codes of 3 bits, which cross words, are each taken by themselves.
TensorHandle unpack_zeros(const sdk::Job& job, const TensorHandle& words, const Shape& shape,
                          PackedZeros packing) {
  const std::uint64_t groups = shape[1];
  const std::uint32_t mask = (1U << packing.bits) - 1;
  const std::uint32_t word_ones = packing.less_one && packing.bits != 3 ? UINT32_MAX / mask : 0;
  const std::uint32_t code_one = packing.less_one && packing.bits == 3 ? 1 : 0;
  const auto fill = [=](std::uint64_t offset, sdk::MutableBytes out) {
    const std::uint64_t first_row = offset / groups;
    const std::uint64_t end_row = first_row + (out.size() / groups);
    const std::uint64_t first_line = first_row / 8 * 8 * packing.bits / word_bits;
    const std::uint64_t lines = sdk::ceil_div(end_row * packing.bits, word_bits) - first_line;
    auto read =
        scaled::read_items<std::uint32_t>(words->parts[0], first_line * groups, lines * groups);
    read.resize(read.size() + groups);
    auto next = out.begin();
    for (std::uint64_t row = first_row; row < end_row; ++row) {
      const std::uint64_t bit =
          (packing.interleaved ? (row / 8 * 8) + awq_order[row % 8] : row) * packing.bits;
      const std::uint32_t* line = &read[((bit / word_bits) - first_line) * groups];
      for (std::uint64_t group = 0; group < groups; ++group) {
        const std::uint64_t both = (std::uint64_t{line[groups + group]} << word_bits) |
                                   std::uint32_t{line[group] + word_ones};
        *next++ = static_cast<std::byte>(((both >> (bit % word_bits)) + code_one) & mask);
      }
    }
  };
  return scaled::computed_bytes(job, words, shape[0] * groups, groups, fill);
}

void lift_gptq(Checkpoint& checkpoint, const Settings& settings) {
  const bool less_one =
      settings.choice(format_key(settings), {"gptq", "gptq_v2"}, "gptq") == "gptq";
  if (settings.flag("is_marlin_format", false)) {
    settings.refuse("is_marlin_format", "false", ZT_ERROR_UNSUPPORTED);
  }
  const auto overrides = overrides_of(settings);
  for (Module& module : checkpoint.modules_with(".qweight")) {
    const auto own = std::ranges::find_if(
        overrides, [&](const auto& row) { return row.first(module.own_name()); });
    lift_gptq_module(module, own != overrides.end() ? settings.with(own->second) : settings,
                     less_one);
  }
}

void lift_awq(Checkpoint& checkpoint, const Settings& settings) {
  for (const char* key : {"version", format_key(settings)}) {
    settings.choice(key, {"gemm"}, "gemm");
  }
  if (sdk::text_or(settings["backend"], "") == "llm-awq") {
    settings.refuse("backend", "'autoawq'", ZT_ERROR_UNSUPPORTED);
  }
  const std::uint32_t bits = settings.bits("bits", {4});
  for (Module& module : checkpoint.modules_with(".qweight")) {
    const TensorHandle codes = module.take_codes(".qweight", {"i32"});
    const Shape shape = {codes->shape[1] * 8, codes->shape[0]};
    if (shape[1] % 8 != 0) {
      module.refuse("has ", shape[1], " inputs, which are no multiple of 8");
    }
    const scaled::Blocks blocks{.bits = bits, .columns = group_size(settings, shape[1])};
    auto parts = take_scales_and_zeros(module, shape, blocks, {.interleaved = true});
    parts.insert(
        parts.begin(),
        {"data", module.transposer().nibbles(codes, shape[1], shape[0], awq_order), "u32"});
    module.put(shape, blocks, parts);
  }
}

}  // namespace zt::lift
