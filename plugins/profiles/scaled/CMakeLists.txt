if(NOT TARGET zt_common_scaled)
  add_subdirectory(../../common/scaled common)
endif()
zt_bundled_plugin(scaled zt_common_scaled)

# A fused multiply-add would change the libraries' bits.
target_compile_options(zt_scaled_objects PRIVATE -ffp-contract=off)
