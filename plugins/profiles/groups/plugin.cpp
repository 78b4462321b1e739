// Adds rules, quantizing and dequantizing to two layouts, whose descriptors are in libzt.
#include "zt/sdk/plugin.hpp"

#include "groups/layouts.hpp"

namespace {

void describe(zt::sdk::Plugin& plugin) {
  plugin.add(zt::groups::mx());
  plugin.add(zt::groups::quant_group());
}

}  // namespace

ZT_PLUGIN("groups", ZT_VERSION, describe)
