#include "common/runtime/gguf_names.hpp"
#include "llama_cpp/imatrix.hpp"
#include "llama_cpp/recipe_matrices.hpp"
#include "runtimes/common/architectures/tensor_map.hpp"

namespace zt::llama_cpp {
namespace {

using architectures::Mapping;
using architectures::Model;

bool keeps_columns(const Mapping& mapping) {
  const std::size_t rank = mapping.steps.outputs()[0].size();
  return std::ranges::none_of(mapping.rule->steps(), [&](const architectures::Step& step) {
    return step.has_transpose() || step.has_reshape() || step.axis() + 1 >= rank;
  });
}

// Tensors that are split or joined by rows have the same inputs, and so the same weights.
void add_targets(const Model& model, const Mapping& mapping, std::vector<ImportanceTarget>& all) {
  const bool stacks = mapping.rule->transformers().find("{expert}") != std::string::npos;
  const std::uint64_t experts = stacks ? model.count("num_experts", mapping.at) : 1;
  const bool usable = keeps_columns(mapping);
  for (std::size_t out = 0; out < mapping.gguf.size(); ++out) {
    for (std::size_t in = 0; in < mapping.transformers.size(); ++in) {
      if (const sdk::TensorHandle tensor = model.find(mapping.transformers[in])) {
        all.push_back({{.name = mapping.gguf[out], .shape = mapping.steps.outputs()[out]},
                       usable ? tensor : sdk::TensorHandle(),
                       in % experts});
      }
    }
  }
}

// Nothing unless it is a Transformers model of a known family.
std::optional<ImportanceTargets> through_descriptor(const sdk::Job& job,
                                                    const sdk::Source& source) try {
  const Model model(job, source, architectures::Tensor::TRANSFORMERS);
  ImportanceTargets targets{.layers = model.layer_count()};
  for (const Mapping& mapping : architectures::mappings_of(model)) {
    add_targets(model, mapping, targets.all);
  }
  return targets;
} catch (const sdk::Error&) {
  job.check_cancelled();
  return std::nullopt;
}

}  // namespace

ImportanceTargets importance_targets(const sdk::Job& job, const sdk::Source& source) {
  const std::vector<sdk::TensorHandle> tensors = source.tensors();
  if (auto found =
          common::has_gguf_names(tensors) ? std::nullopt : through_descriptor(job, source)) {
    return *std::move(found);
  }
  const sdk::Value attributes = source.attributes();
  ImportanceTargets targets{.draft_layers =
                                recipes::number_of(attributes, "nextn_predict_layers", 0)};
  if (const std::uint64_t layers = recipes::number_of(attributes, "block_count", 0); layers != 0) {
    targets.layers = layers;
  }
  for (const sdk::TensorHandle& tensor : tensors) {
    targets.all.push_back({{.name = tensor->name, .shape = tensor->shape}, tensor});
  }
  return targets;
}

}  // namespace zt::llama_cpp
