#include "zt/sdk/plugin.hpp"

#include "npz/npz.hpp"

namespace {

void describe(zt::sdk::Plugin& plugin) {
  plugin.add(zt::npz::provider());
  plugin.add(zt::npz::sink());
}

}  // namespace

ZT_PLUGIN("npz", ZT_VERSION, describe)
