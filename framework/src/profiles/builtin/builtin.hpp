// The code that the registry's profiles cannot be read safely without. It is linked into libzt, but
// is a plugin in all else: this folder is written against the SDK.
#pragma once

#include "zt/abi/plugin.h"

namespace zt::sdk {
class Plugin;
}

namespace zt::builtin {

const zt_plugin& enter(const zt_host* host);

void add_types(sdk::Plugin& plugin);
void add_sparse(sdk::Plugin& plugin);

}  // namespace zt::builtin
