# `plugins check` and `plugins new`. What needs an installed tree is in ./run.
zt_add_suite(zt_kit zt_test_plugins)
add_dependencies(${suite} zt_plugin_tool)

zt_add_plugin(zt_test_faulty NO_SUMMARY plugins/faulty.cpp)
set_target_properties(zt_test_faulty PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(${suite} PRIVATE ZT_FAULTY_PLUGIN="$<TARGET_FILE:zt_test_faulty>")
add_dependencies(${suite} zt_test_faulty)
