# One suite for every sink and the provider that reads it back, whichever plugins are built.
zt_add_suite()
add_dependencies(${suite} zt_plugins)
