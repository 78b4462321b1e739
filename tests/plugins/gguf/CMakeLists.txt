zt_add_suite()
add_dependencies(${suite} zt_plugins)
