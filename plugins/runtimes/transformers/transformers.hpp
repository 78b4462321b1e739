// The slots of the runtime.
#pragma once

#include "zt/sdk/runtime.hpp"

namespace zt::transformers {

// A model whose config.json has a model_type, or a PEFT adapter.
bool claims(const sdk::Job& job, const sdk::Source& source);

// Refuses a change of type where scales are in other tensors than the weights that they scale, as
// in an FP8, GPTQ or AWQ checkpoint; and an adapter that is merged as if it were a shard.
void check_change(const sdk::Job& job, const sdk::Source& source, const sdk::Change& change);

// Sets the dtype that each attached config.json states, and changes no other byte of it.
void update_config_dtype(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after,
                         const sdk::Change& change, const sdk::Edit& edit);

void classify_files(const sdk::Folder& folder, std::string_view root,
                    std::span<const std::string> names, std::span<zt_file_role> roles);
sdk::Value hyperparameters(const sdk::Job& job, const sdk::Source& source);
sdk::Value experts(const sdk::Job& job, const sdk::Source& source);

}  // namespace zt::transformers
