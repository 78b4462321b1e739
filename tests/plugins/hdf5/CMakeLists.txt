pkg_search_module(hdf5 REQUIRED IMPORTED_TARGET hdf5-serial hdf5)
zt_add_suite(PkgConfig::hdf5)
add_dependencies(${suite} zt_hdf5)
