// The input embedding and the output head, which may be one tensor and may have been resized.
#pragma once

#include "transforms/lora/base_model.hpp"
#include "transforms/lora/changes.hpp"

namespace zt::lora {

// Brings `changes` in line with what PEFT does to the two, and config.json in line with the result.
void plan_embeddings(const sdk::Job& job, const sdk::Source& source, const BaseModel& base,
                     const AdapterConfig& adapter, Changes& changes, const sdk::Edit& edit);

}  // namespace zt::lora
