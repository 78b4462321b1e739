pkg_check_modules(hwy REQUIRED IMPORTED_TARGET GLOBAL libhwy)
zt_bundled_plugin(groups PkgConfig::hwy)

# Every target must round alike. Unoptimized, Highway is too slow even for tests.
target_compile_options(zt_groups_objects PRIVATE -ffp-contract=off)
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS -O2)
# A group is often 32 values, which wider vectors than AVX2's would not finish sooner.
target_compile_definitions(zt_groups_objects PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
