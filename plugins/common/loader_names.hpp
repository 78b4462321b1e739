// What the library that loads a model's folder calls its weight file, in any format.
#pragma once

#include <algorithm>

#include "zt/sdk/sink.hpp"

namespace zt::common {

// For a model that began in another format, and so has no file name in this one. `usual` is
// Transformers' name, and gives the extension.
inline std::string loader_file_name(const sdk::Job& job, const sdk::Model& model,
                                    std::string_view usual) {
  if (model.homecoming || model.source_handle == nullptr) {
    return std::string(usual);
  }
  const std::string_view extension = usual.substr(usual.rfind('.'));
  if (const auto config = model.source().attachment(job, "config.json")) {
    return config->find(R"("_diffusers_version")") == std::string::npos
               ? std::string(usual)
               : sdk::concat("diffusion_pytorch_model", extension);
  }
  return std::ranges::count(model.source().attachment_names(), "adapter_config.json") == 0
             ? std::string(usual)
             : sdk::concat("adapter_model", extension);
}

}  // namespace zt::common
