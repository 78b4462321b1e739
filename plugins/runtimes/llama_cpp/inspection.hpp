// What the names of llama.cpp's keys, tensors and files mean.
#pragma once

#include "zt/sdk/runtime.hpp"

namespace zt::llama_cpp {

bool claims(const sdk::Job& job, const sdk::Source& source);
sdk::Value hyperparameters(const sdk::Job& job, const sdk::Source& source);
sdk::Value experts(const sdk::Job& job, const sdk::Source& source);
void classify_files(const sdk::Folder& folder, std::string_view root,
                    std::span<const std::string> names, std::span<zt_file_role> roles);

}  // namespace zt::llama_cpp
