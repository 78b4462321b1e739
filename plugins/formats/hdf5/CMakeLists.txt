pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
zt_bundled_plugin(hdf5 zt_common_stored_array PkgConfig::isal ${CMAKE_DL_LIBS})

# helper/ is a program of its own, and the only code that links libhdf5.
get_target_property(plugin_sources zt_hdf5_objects SOURCES)
file(GLOB helper_sources CONFIGURE_DEPENDS helper/*.cpp)
list(REMOVE_ITEM plugin_sources ${helper_sources})
set_target_properties(zt_hdf5_objects PROPERTIES SOURCES "${plugin_sources}")

pkg_search_module(hdf5 REQUIRED IMPORTED_TARGET hdf5-serial hdf5)
add_executable(zt_hdf5_helper ${helper_sources})
target_include_directories(zt_hdf5_helper PRIVATE
  ${PROJECT_SOURCE_DIR}/plugins ${PROJECT_SOURCE_DIR}/plugins/formats)
target_compile_definitions(zt_hdf5_helper PRIVATE H5_USE_110_API)
target_link_libraries(zt_hdf5_helper PRIVATE zt::sdk PkgConfig::hdf5)

# The plugin looks for it in its own folder.
set_target_properties(zt_hdf5_helper PROPERTIES
  OUTPUT_NAME hdf5-helper RUNTIME_OUTPUT_DIRECTORY ${ZT_PLUGIN_OUTPUT_DIR})
add_dependencies(zt_hdf5 zt_hdf5_helper)
get_target_property(plugin_dir zt::sdk ZT_PLUGIN_INSTALL_DIR)
install(TARGETS zt_hdf5_helper RUNTIME DESTINATION ${plugin_dir})
