if(NOT TARGET zt_common_zarr)
  add_subdirectory(../../common/zarr common)
endif()
zt_bundled_plugin(zarr zt_common_zarr)
