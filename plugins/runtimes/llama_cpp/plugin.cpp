// The runtime "llama.cpp", and its recipes.
#include "zt/sdk/plugin.hpp"

#include "llama_cpp/inspection.hpp"
#include "llama_cpp/recipes.hpp"

namespace zt::llama_cpp {
namespace {

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Runtime{.name = "llama.cpp",
                          .format = "gguf",
                          .claims = claims,
                          .update_types = update_file_type,
                          .classify_files = classify_files,
                          .hyperparameters = hyperparameters,
                          .experts = experts});
  for (const sdk::Recipe& recipe : all_recipes()) {
    plugin.add(recipe);
  }
}

}  // namespace
}  // namespace zt::llama_cpp

ZT_PLUGIN("llama_cpp", ZT_VERSION, zt::llama_cpp::describe)
