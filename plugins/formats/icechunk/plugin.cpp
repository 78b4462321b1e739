#include "zt/sdk/plugin.hpp"

#include "icechunk/icechunk.hpp"

namespace {

void describe(zt::sdk::Plugin& plugin) {
  plugin.add(zt::icechunk::provider());
  plugin.add(zt::icechunk::sink());
}

}  // namespace

ZT_PLUGIN("icechunk", ZT_VERSION, describe)
