# `plugins check` and `plugins new`. What needs an installed tree is in ./run.
zt_add_suite(zt_kit zt_test_plugins)
add_dependencies(${suite} zt_plugin_tool zt_plugins)

set(examples ${PROJECT_SOURCE_DIR}/plugins/examples)
zt_add_plugin(zt_test_faulty NO_SUMMARY plugins/faulty.cpp)
zt_add_plugin(zt_test_planted NO_SUMMARY plugins/planted.cpp plugins/planted_layouts.cpp)
target_include_directories(zt_test_planted PRIVATE ${examples})
foreach(name faulty planted)
  set_target_properties(zt_test_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  string(TOUPPER ${name} upper)
  target_compile_definitions(${suite} PRIVATE ZT_${upper}_PLUGIN="$<TARGET_FILE:zt_test_${name}>")
  add_dependencies(${suite} zt_test_${name})
endforeach()
