#include "runtimes/common/architectures/mlx_experts.hpp"

#include "common/runtime/names.hpp"
#include "runtimes/common/architectures/rearranger.hpp"

namespace zt::architectures {
namespace {

constexpr std::string_view stack_word = ".switch_mlp.";
constexpr std::string_view experts_word = ".experts.";

struct Projection {
  std::string_view block;
  std::string_view stacked;
  std::string_view single;
};

constexpr Projection projections[] = {{".mlp", "gate_proj.weight", "gate_proj.weight"},
                                      {".mlp", "up_proj.weight", "up_proj.weight"},
                                      {".mlp", "down_proj.weight", "down_proj.weight"},
                                      {".block_sparse_moe", "gate_proj.weight", "w1.weight"},
                                      {".block_sparse_moe", "up_proj.weight", "w3.weight"},
                                      {".block_sparse_moe", "down_proj.weight", "w2.weight"}};

constexpr std::string_view delta_net_types = "qwen3_next qwen3_5*";
constexpr std::string_view shifted_norms =
    "*.input_layernorm.weight *.post_attention_layernorm.weight *model.norm.weight "
    "*.q_norm.weight *.k_norm.weight";

const Projection* projection_of_stack(const sdk::Tensor& tensor) {
  if (tensor.shape.size() != 3 || sdk::element_count(tensor.shape).value_or(0) == 0) {
    return nullptr;
  }
  const auto* found = std::ranges::find_if(projections, [&](const Projection& row) {
    return tensor.name.ends_with(sdk::concat(row.block, stack_word, row.stacked));
  });
  return found != std::end(projections) ? found : nullptr;
}

}  // namespace

bool is_mlx_stack(const sdk::Tensor& tensor) { return projection_of_stack(tensor) != nullptr; }

std::vector<sdk::TensorHandle> unstack_mlx_experts(const std::vector<sdk::TensorHandle>& tensors) {
  constexpr std::uint64_t most_experts = 4096;
  std::vector<sdk::TensorHandle> result;
  for (const sdk::TensorHandle& tensor : tensors) {
    const Projection* projection = projection_of_stack(*tensor);
    if (projection == nullptr || tensor->shape[0] > most_experts) {
      result.push_back(tensor);
      continue;
    }
    const std::string block = tensor->name.substr(0, tensor->name.rfind(stack_word));
    const std::uint64_t each = tensor.elements() / tensor->shape[0];
    for (std::uint64_t expert = 0; expert < tensor->shape[0]; ++expert) {
      result.push_back(
          sdk::make_view(sdk::concat(block, experts_word, expert, ".", projection->single),
                         std::span(tensor->shape).subspan(1), {{tensor, expert * each, each}}));
    }
  }
  return result;
}

std::vector<sdk::TensorHandle> delta_net_in(Form form, const sdk::Job& job,
                                            const sdk::Value& config,
                                            const std::vector<sdk::TensorHandle>& tensors) {
  std::vector<sdk::TensorHandle> changed;
  if (!common::any_glob_matches(delta_net_types, sdk::text_or(config["model_type"], ""))) {
    return changed;
  }
  const std::size_t kernel_axis = form == Form::Mlx ? 2 : 1;
  for (const sdk::TensorHandle& tensor : tensors) {
    const auto& shape = tensor->shape;
    if (tensor->name.ends_with(".conv1d.weight") && shape.size() == 3 && shape[kernel_axis] > 1 &&
        shape[3 - kernel_axis] == 1) {
      changed.push_back(
          sdk::make_view(tensor->name, std::vector{shape[0], shape[2], shape[1]}, {{tensor}}));
    }
  }
  // MLX gets the sum in the norm's own type, since a wider one would widen its activations.
  const auto shifted = [&](const sdk::TensorHandle& norm) {
    const auto shift = [=](std::uint64_t first, std::span<float> values) {
      norm.read_values(first, values);
      std::ranges::for_each(values,
                            [=](float& value) { value += form == Form::Mlx ? 1.0F : -1.0F; });
    };
    return sdk::compute(job, {.tensor = form == Form::Mlx ? *norm : *scaled::widened(job, norm),
                              .inputs = {{norm}},
                              .values = shift});
  };
  for (const sdk::TensorHandle& tensor : tensors) {
    if (!changed.empty() && is_plain_float(*tensor) &&
        common::any_glob_matches(shifted_norms, tensor->name)) {
      changed.push_back(shifted(tensor));
    }
  }
  return changed;
}

std::optional<std::pair<std::string, std::uint64_t>> place_in_mlx_stack(std::string_view name) {
  const std::string_view block = name.substr(0, name.rfind(experts_word));
  std::string_view rest = name.substr(std::min(block.size() + experts_word.size(), name.size()));
  const std::optional<std::uint64_t> expert = common::take_number(rest);
  for (const Projection& row : projections) {
    if (expert && block.ends_with(row.block) &&
        rest.substr(rest.starts_with('.') ? 1 : 0) == row.single) {
      return std::pair(sdk::concat(block, stack_word, row.stacked), *expert);
    }
  }
  return std::nullopt;
}

}  // namespace zt::architectures
