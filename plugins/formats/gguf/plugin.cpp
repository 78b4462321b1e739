#include "zt/sdk/plugin.hpp"

#include "gguf/gguf.hpp"

namespace {

void describe(zt::sdk::Plugin& plugin) {
  plugin.add(zt::gguf::provider());
  plugin.add(zt::gguf::sink());
}

}  // namespace

ZT_PLUGIN("gguf", ZT_VERSION, describe)
