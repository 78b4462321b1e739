#include "zt/sdk/plugin.hpp"

#include "safetensors/safetensors.hpp"

namespace {

void describe(zt::sdk::Plugin& plugin) {
  plugin.add(zt::safetensors::provider());
  plugin.add(zt::safetensors::sink());
}

}  // namespace

ZT_PLUGIN("safetensors", ZT_VERSION, describe)
