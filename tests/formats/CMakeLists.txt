# One suite for every provider and sink, whichever plugins are built.
find_package(ZLIB REQUIRED)
zt_add_suite(ZLIB::ZLIB)
add_dependencies(${suite} zt_plugins)

if(TARGET zt_hdf5)
  pkg_search_module(hdf5 REQUIRED IMPORTED_TARGET hdf5-serial hdf5)
  target_link_libraries(${suite} PRIVATE PkgConfig::hdf5)
  set_property(SOURCE sample_makers.cpp PROPERTY COMPILE_DEFINITIONS ZT_TEST_HDF5)
endif()
