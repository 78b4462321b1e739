if(NOT TARGET zt_web)
  add_subdirectory(../../common/web web)
endif()
zt_bundled_plugin(hf zt_web absl::strings)
