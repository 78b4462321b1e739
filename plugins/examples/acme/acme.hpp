#pragma once

#include <zt/sdk/plugin.hpp>

namespace sdk = zt::sdk;

void add_format(sdk::Plugin& plugin);
void add_w4(sdk::Plugin& plugin);
