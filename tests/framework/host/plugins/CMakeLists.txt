# Plugins as vendors would ship them. A suite that links zt_test_plugins finds them through
# test_plugin() in built.hpp.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(examples ${PROJECT_SOURCE_DIR}/plugins/examples)

# The example container with its entry renamed, for plugins that are variations on it.
add_library(zt_test_tray_code STATIC ${examples}/tray/tray.c)
target_link_libraries(zt_test_tray_code PUBLIC zt::sdk)
target_compile_definitions(zt_test_tray_code PRIVATE zt_plugin_entry=tray_entry)

zt_add_plugin(zt_test_tray ${examples}/tray/tray.c)
zt_add_plugin(zt_test_nf4 ${examples}/nf4/nf4.cpp)
zt_add_plugin(zt_test_acme acme.cpp)
zt_add_plugin(zt_test_broken NO_SUMMARY broken.cpp)
target_link_libraries(zt_test_broken PRIVATE zt_test_tray_code ${CMAKE_DL_LIBS})
target_compile_options(zt_test_broken PRIVATE -O1)  # its encoding sees megabytes
zt_add_plugin(zt_test_unresolved NO_SUMMARY unresolved.c)
# Built without zt_add_plugin(), these export all that they define.
add_library(zt_test_leaky MODULE ${examples}/tray/tray.c plain.c)
target_link_libraries(zt_test_leaky PRIVATE zt::sdk)
add_library(zt_test_plain MODULE plain.c aborts.c)
configure_file(${examples}/pairs/pairs.textproto . COPYONLY)

add_library(zt_test_plugins INTERFACE)
target_link_libraries(zt_test_plugins INTERFACE zt_test_tray_code)
target_compile_definitions(zt_test_plugins INTERFACE ZT_TEST_PLUGINS="${CMAKE_CURRENT_BINARY_DIR}")
foreach(name tray nf4 acme broken unresolved leaky plain)
  set_target_properties(zt_test_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  add_dependencies(zt_test_plugins zt_test_${name})
endforeach()
add_dependencies(zt_test_plugins zt_test_tray_summary zt_test_nf4_summary zt_test_acme_summary)
