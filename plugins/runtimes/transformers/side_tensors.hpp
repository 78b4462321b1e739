// Taking lifted weights apart into the tensors that a runtime loads.
#pragma once

#include "common/scaled/transposer.hpp"

namespace zt::transformers {

// Those of a model, in its order.
std::vector<sdk::TensorHandle> lifted_weights(const sdk::Source& source);

// The experts of gpt-oss, as `lift` gives them.
bool is_mxfp4_stack(const sdk::Tensor& weight);

// Of those that are not null, the one that comes most often; else null.
sdk::Value most_common(std::span<const sdk::Value> values);

// Collects the tensors that take the place of weights.
class SideTensors {
 public:
  SideTensors(const sdk::Job& job, const sdk::Edit& edit)
      : job_(job), edit_(edit), transposer_(job) {}

  // Each gives the weight's module a tensor. Without a type, a part keeps its own.
  void add_part(const sdk::TensorHandle& weight, std::string_view suffix, const char* part,
                scaled::Shape shape, std::string_view type = {});
  void add_constant(const sdk::TensorHandle& weight, std::string_view suffix, std::string_view type,
                    sdk::Bytes bytes);
  // The blocks and the scales, as they are published.
  void add_mxfp4_stack(const sdk::TensorHandle& weight);
  // For a weight that the runtime has no form for.
  void add_values(const sdk::TensorHandle& weight);

  // Replaces the weights.
  void put(std::string_view runtime);

 private:
  sdk::Job job_;
  sdk::Edit edit_;
  scaled::Transposer transposer_;
  std::vector<sdk::TensorHandle> tensors_;
  std::vector<std::string> widened_;
};

// The shape of a weight's codes, in words of 32 bits.
scaled::Shape words_shape(const sdk::Tensor& weight);

}  // namespace zt::transformers
