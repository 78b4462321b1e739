// The quantized checkpoints that mlx-lm loads: their tensors and their settings.
#include <map>

#include "runtimes/common/architectures/config.hpp"
#include "runtimes/common/architectures/mlx_experts.hpp"
#include "transformers/modules.hpp"
#include "transformers/side_tensors.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using sdk::TensorHandle;
using sdk::Value;

bool is_among(std::uint64_t number, std::initializer_list<std::uint64_t> numbers) {
  return std::ranges::count(numbers, number) != 0;
}

Value settings_of(std::uint64_t group_size, std::uint32_t bits, std::string_view mode) {
  return Value::map({{"group_size", Value::integer(group_size)},
                     {"bits", Value::integer(bits)},
                     {"mode", Value::text(mode)}});
}

// Null if MLX has no such form.
Value settings_for(const sdk::Tensor& weight) {
  if (is_mxfp4_stack(weight)) {
    return settings_of(32, 4, "mxfp4");
  }
  if (weight.layout != scaled::scaled_layout || !weight.name.ends_with(".weight")) {
    return {};
  }
  const scaled::Format format(weight);
  const scaled::Blocks& blocks = format.blocks;
  const bool is_affine =
      scaled::has_only(weight, {"data", "scales", "biases"}) &&
      format.code == scaled::Code::Unsigned && blocks.zero_point == 0 &&
      scaled::type_of(*weight.find("scales")) == scaled::type_of(*weight.find("biases")) &&
      is_among(blocks.bits, {2, 3, 4, 5, 6, 8}) && is_among(blocks.columns, {32, 64, 128});
  const bool is_mxfp4 = scaled::is_mxfp4(weight) && blocks.columns == 32;
  if ((!is_affine && !is_mxfp4) || blocks.rows != 1 || format.columns % blocks.columns != 0) {
    return {};
  }
  return settings_of(blocks.columns, blocks.bits, is_affine ? "affine" : "mxfp4");
}

// mlx-lm makes two of gpt-oss's gate_up_proj as it loads it.
std::vector<std::string> modules_of(const sdk::Tensor& weight) {
  if (!weight.name.ends_with(".gate_up_proj")) {
    return {module_of(weight)};
  }
  const std::string experts = weight.name.substr(0, weight.name.rfind('.'));
  return {experts + ".gate_proj", experts + ".up_proj"};
}

void write_weight(SideTensors& sides, const TensorHandle& weight) {
  if (is_mxfp4_stack(*weight)) {
    sides.add_mxfp4_stack(weight);
    return;
  }
  const scaled::Shape shape = scaled::scales_shape(weight->shape, scaled::Format(*weight).blocks);
  sides.add_part(weight, ".weight", "data", words_shape(*weight), "u32");
  sides.add_part(weight, ".scales", "scales", shape, scaled::is_mxfp4(*weight) ? "u8" : "");
  if (weight->find("biases") != nullptr) {
    sides.add_part(weight, ".biases", "biases", shape);
  }
}

// mlx-lm stacks dense experts as it loads them, but for most families leaves out their scales.
// It takes a model with stacks to have its other forms too.
std::vector<TensorHandle> stack_experts(const sdk::Job& job, const sdk::Source& source,
                                        const sdk::Edit& edit) {
  std::vector<TensorHandle> weights;
  std::map<std::string, std::map<std::uint64_t, TensorHandle>> stacks;
  for (const TensorHandle& tensor : source.tensors()) {
    if (const auto place = architectures::place_in_mlx_stack(tensor->name)) {
      stacks[place->first][place->second] = tensor;
    } else if (scaled::is_lifted(*tensor)) {
      weights.push_back(tensor);
    }
  }
  for (const auto& [name, experts] : stacks) {
    const sdk::Tensor& first = *experts.begin()->second;
    std::vector<sdk::Span> spans;
    for (const auto& [number, expert] : experts) {
      if (number != spans.size() || expert->shape != first.shape || first.shape.size() != 2) {
        sdk::fail_tensor(
            expert->name, ZT_ERROR_INVALID_INPUT,
            "MLX stacks a layer's experts, but one before it is missing or has another shape");
      }
      spans.push_back({expert});
      edit.drop(expert->name);
    }
    const TensorHandle stack =
        sdk::make_view(name, scaled::Shape{spans.size(), first.shape[0], first.shape[1]}, spans);
    edit.put(stack);
    if (scaled::is_lifted(*stack)) {
      weights.push_back(stack);
    }
  }
  if (!stacks.empty()) {
    std::ranges::for_each(
        architectures::delta_net_in(architectures::Form::Mlx, job, Modules(job, source).config(),
                                    source.tensors()),
        std::bind_front(&sdk::Edit::put, &edit));
  }
  return weights;
}

void refuse_dense_gpt_oss(const sdk::Source& source) {
  for (const TensorHandle& tensor : source.tensors()) {
    if (tensor->name.ends_with(".experts.gate_up_proj") && source.find(tensor->name + "_bias") &&
        !is_mxfp4_stack(*tensor)) {
      sdk::fail_tensor(tensor->name, ZT_ERROR_UNSUPPORTED,
                       "MLX loads these experts only in MXFP4, as gpt-oss is published");
    }
  }
}

}  // namespace

void write_for_mlx(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  refuse_dense_gpt_oss(source);
  const std::vector<TensorHandle> given = lifted_weights(source);
  if (given.empty()) {
    return;
  }
  const bool packs = std::ranges::any_of(
      given, [](const TensorHandle& weight) { return !settings_for(*weight).is_null(); });
  const std::vector<TensorHandle> weights = packs ? stack_experts(job, source, edit) : given;
  std::vector<Value> wishes(weights.size());
  std::ranges::transform(weights, wishes.begin(),
                         [](const TensorHandle& weight) { return settings_for(*weight); });
  const Value usual = most_common(wishes);
  Value::Entries settings = sdk::entries_of(usual);
  SideTensors sides(job, edit);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (wishes[i].is_null()) {
      sides.add_values(weights[i]);
      continue;
    }
    write_weight(sides, weights[i]);
    for (const std::string& module : modules_of(*weights[i])) {
      if (!(wishes[i] == usual)) {
        settings.emplace_back(module, wishes[i]);
      }
    }
  }
  sides.put("MLX");
  if (packs) {
    const Value config = architectures::with_path(Modules(job, source).config(), "quantization",
                                                  Value::map(settings));
    architectures::write_json(
        edit, architectures::config_name,
        architectures::with_path(config, "quantization_config", Value::map(settings)));
  }
}

}  // namespace zt::transformers
