pkg_search_module(hdf5 REQUIRED IMPORTED_TARGET hdf5-serial hdf5)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
zt_bundled_plugin(hdf5 zt_common_stored_array PkgConfig::hdf5 PkgConfig::isal)
target_compile_definitions(zt_hdf5_objects PUBLIC H5_USE_110_API)
