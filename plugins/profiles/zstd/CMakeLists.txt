if(NOT TARGET zt_frames)
  add_subdirectory(../../common/frames frames)
endif()
zt_bundled_plugin(zstd zt_frames)
