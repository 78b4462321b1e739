// The entry function of plugins/examples/tray, under the name that zt_test_tray_code gives it.
#pragma once

#include "zt/abi/plugin.h"

extern "C" const zt_plugin* tray_entry(const zt_host* services);
