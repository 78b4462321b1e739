// The rules and kernels of the layouts that `lift` gives, whose descriptors are in libzt.
#include "zt/sdk/plugin.hpp"

#include "scaled/layouts.hpp"

namespace {

void describe(zt::sdk::Plugin& plugin) {
  plugin.add(zt::scaled::scaled());
  plugin.add(zt::scaled::codebook());
}

}  // namespace

ZT_PLUGIN("scaled", ZT_VERSION, describe)
