if(NOT TARGET zt_common_runtime)
  add_subdirectory(../../common/runtime common)
endif()
zt_bundled_plugin(transformers zt_common_runtime)
