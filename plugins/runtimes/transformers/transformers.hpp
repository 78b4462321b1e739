// The slots of the runtime.
#pragma once

#include "zt/sdk/runtime.hpp"

namespace zt::transformers {

// A model whose config.json has a model_type, or a PEFT adapter.
bool claims(const sdk::Job& job, const sdk::Source& source);

// Makes a model of llama.cpp into a folder's tensors, config and tokenizer, by its standard keys.
void convert_from_gguf(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit);

// Moves into config.json each new attribute that is one of its keys, or is named "config.KEY".
void update_config_keys(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after,
                        const sdk::Edit& edit);

// Refuses types that Transformers does not load, and tensors that no longer fit the config.
void check_edit(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after);

// Refuses a change of type where scales are in other tensors than the weights that they scale, as
// in an FP8, GPTQ or AWQ checkpoint; and an adapter that is merged as if it were a shard.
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
