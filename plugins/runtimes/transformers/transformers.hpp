// The slots of the two runtimes.
#pragma once

#include "zt/sdk/runtime.hpp"

namespace zt::transformers {

// A model whose config.json has a model_type, or a PEFT adapter.
bool has_config(const sdk::Job& job, const sdk::Source& source);
// One that mlx-lm has saved, or that is quantized as it does.
bool is_for_mlx(const sdk::Job& job, const sdk::Source& source);
// Null if it is no JSON.
sdk::Value parse_if_json(const sdk::Job& job, std::string_view text);

void convert_for_mlx(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit);
void convert_from_mlx(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit);

// These give each lifted weight its side tensors and config.json its settings. A weight that the
// runtime has no form for becomes f32.
void write_quantized(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit);
void write_for_mlx(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit);
std::vector<sdk::Recipe> all_recipes();

// Makes a model of llama.cpp into a folder's tensors, config and tokenizer, by its standard keys.
void convert_from_gguf(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit);

// Moves into config.json each new attribute that is one of its keys, or is named "config.KEY".
void update_config_keys(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after,
                        const sdk::Edit& edit);

// Refuses types that Transformers does not load, and tensors that no longer fit the config.
void check_edit(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after);
// Refuses a model of a known family whose tensors have other shapes than Transformers gives them.
void refuse_misfit(const sdk::Job& job, const sdk::Source& source);

// The same for its lifted weights alone. Packed tensors may agree with settings that are wrong: the
// words and scales of MLX's 8 bits in groups of 32 are also those of 4 bits in groups of 64.
void check_lifted_shapes(const sdk::Job& job, const sdk::Source& source);

// Refuses a change of type where a config.json cannot be read or does not fit, and an adapter that
// is merged as if it were a shard.
void check_change(const sdk::Job& job, const sdk::Source& source, const sdk::Change& change);

// PyTorch's name for a dtype or a logical type; empty if it has none.
std::string_view torch_dtype_of(std::string_view type);

// Sets the dtype that each attached config.json states, and changes no other byte of it.
void update_config_dtype(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after,
                         const sdk::Change& change, const sdk::Edit& edit);

void classify_files(const sdk::Folder& folder, std::string_view root,
                    std::span<const std::string> names, std::span<zt_file_role> roles);
sdk::Value hyperparameters(const sdk::Job& job, const sdk::Source& source);
sdk::Value experts(const sdk::Job& job, const sdk::Source& source);

}  // namespace zt::transformers
