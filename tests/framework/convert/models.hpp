// Small models and model folders.
#pragma once

#include "support/workbench.hpp"

namespace zt::testing {

using Names = std::vector<std::string>;

inline Source small_model(const Workbench& bench, int tensors = 3, std::uint64_t seed = 0) {
  Catalog catalog;
  for (int i = 0; i < tensors; ++i) {
    catalog.tensors.push_back(
        dense("t" + std::to_string(i), {100}, DType::F32, noise(400, seed + i)));
  }
  return Source(catalog, bench.context);
}

// With a config.json. Each side file holds its own path.
inline void make_folder(const Workbench& bench, const std::string& folder, Names files = {},
                        const std::string& weights = "model.safetensors") {
  files.emplace_back("config.json");
  for (const std::string& name : files) {
    bench.write(folder + name, std::string(R"({"path": ")").append(folder + name).append(R"("})"));
  }
  bench.save(small_model(bench), folder + weights, {.origin = false});
}

}  // namespace zt::testing
