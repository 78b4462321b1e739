// Importance matrices, as llama-imatrix writes them. For each matrix NAME that it has measured:
//
//   NAME.in_sum2  the sums of the squares of the inputs to each column, a run for each expert
//   NAME.counts   how many inputs each run has summed
#pragma once

#include "zt/sdk/provider.hpp"
#include "zt/sdk/source.hpp"

namespace zt::llama_cpp {

inline constexpr std::string_view sums_suffix = ".in_sum2";
inline constexpr std::string_view counts_suffix = ".counts";
inline constexpr const char* datasets_key = "imatrix.datasets";
inline constexpr const char* chunk_count_key = "imatrix.chunk_count";

// Gives each measured tensor the means of those squares, and the model its quantize.imatrix keys.
void read_importance(const sdk::Job& job, const sdk::Source& source, const sdk::Source& matrix,
                     const sdk::Edit& edit);

// Reads the older .dat form as the tensors and keys of the GGUF form.
sdk::Provider imatrix_dat_provider();

// A tensor of the model, and where a matrix has its weights.
struct ImportanceTarget {
  sdk::Tensor in_gguf;       // its name and shape there
  sdk::TensorHandle tensor;  // none if the model has it with other columns than a GGUF does
  std::uint64_t expert = 0;  // if it is one of a stack that the GGUF has
};

struct ImportanceTargets {
  std::vector<ImportanceTarget> all{};
  std::optional<std::uint64_t> layers{};  // as the model states
  std::uint64_t draft_layers = 0;         // the last of those, which llama-imatrix does not run
};

// A Transformers model's are found through its family's descriptor.
ImportanceTargets importance_targets(const sdk::Job& job, const sdk::Source& source);

}  // namespace zt::llama_cpp
