pkg_check_modules(hwy REQUIRED IMPORTED_TARGET GLOBAL libhwy)
if(NOT TARGET zt_common_peft)
  add_subdirectory(../../common/peft peft)
endif()
if(NOT TARGET zt_common_scaled)
  add_subdirectory(../../common/scaled scaled)
endif()
zt_bundled_plugin(lora PkgConfig::hwy zt_common_peft zt_common_scaled)

# Only the kernels decide where a product is fused. Unoptimized, Highway is too slow even for tests.
target_compile_options(zt_lora_objects PRIVATE -ffp-contract=off)
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS -O2)
# A panel is two of AVX2's vectors wide, and the kernels keep vectors in arrays, which SVE cannot.
target_compile_definitions(zt_lora_objects PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
