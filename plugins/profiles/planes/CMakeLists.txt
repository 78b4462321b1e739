if(NOT TARGET zt_frames)
  add_subdirectory(../../common/frames frames)
endif()
zt_bundled_plugin(planes zt_frames zt_xxhash)

# Unoptimized, the loops are too slow even for tests. The second flag links no OpenMP runtime.
target_compile_options(zt_planes_objects PRIVATE -O2 -fopenmp-simd
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
