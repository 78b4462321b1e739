zt_add_suite(zt_common_scaled)
add_dependencies(${suite} zt_plugins)
