#include "zt/sdk/plugin.hpp"

#include "pytorch/pytorch.hpp"

namespace {

void describe(zt::sdk::Plugin& plugin) {
  plugin.add(zt::pytorch::provider());
  plugin.add(zt::pytorch::distcp_provider());
  plugin.add(zt::pytorch::sink());
}

}  // namespace

ZT_PLUGIN("pytorch", ZT_VERSION, describe)
