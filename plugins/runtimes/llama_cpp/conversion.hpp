// From Transformers' and PEFT's folders to what llama.cpp loads.
#pragma once

#include "zt/sdk/runtime.hpp"

namespace zt::llama_cpp {

void convert_model(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit);

bool is_peft_adapter(const sdk::Source& source);
void convert_adapter(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit);

}  // namespace zt::llama_cpp
