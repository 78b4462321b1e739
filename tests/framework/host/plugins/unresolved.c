/* A plugin that calls a function which no library has. */
#include "zt/abi/plugin.h"

const zt_plugin* function_of_a_missing_library(void);

const zt_plugin* zt_plugin_entry(const zt_host* host) {
  (void)host;
  return function_of_a_missing_library();
}
