// mlx-lm keeps the experts of a layer in stacks, where Transformers' files have them one by one:
//
//   P.mlp.switch_mlp.gate_proj.weight                 P.mlp.experts.N.gate_proj.weight
//   P.block_sparse_moe.switch_mlp.gate_proj.weight    P.block_sparse_moe.experts.N.w1.weight
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::architectures {

bool is_mlx_stack(const sdk::Tensor& tensor);

// The tensors, with each stack's experts in its place.
std::vector<sdk::TensorHandle> unstack_mlx_experts(const std::vector<sdk::TensorHandle>& tensors);

// mlx-lm saves Qwen3-Next and Qwen 3.5 with the axes of each convolution swapped, and with 1 added
// to the norms. This gives the tensors that differ in the wanted form; none if the model has it.
enum class Form : std::uint8_t { Transformers, Mlx };
std::vector<sdk::TensorHandle> delta_net_in(Form form, const sdk::Job& job,
                                            const sdk::Value& config,
                                            const std::vector<sdk::TensorHandle>& tensors);

// For an expert's weight: the name of its stack, and its place there.
std::optional<std::pair<std::string, std::uint64_t>> place_in_mlx_stack(std::string_view name);

}  // namespace zt::architectures
