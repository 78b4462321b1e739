# `plugins check` and `plugins new`. What needs an installed tree is in ./run.
zt_add_suite(zt_kit zt_test_plugins)
add_dependencies(${suite} zt_plugin_tool)
