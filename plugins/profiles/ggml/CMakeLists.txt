pkg_check_modules(hwy REQUIRED IMPORTED_TARGET GLOBAL libhwy)
zt_bundled_plugin(ggml PkgConfig::hwy)

# A fused multiply-add would change ggml's bits. Unoptimized, Highway is too slow even for tests.
target_compile_options(zt_ggml_objects PRIVATE -ffp-contract=off -O2)
# These three checks of UBSan's make a kernel take minutes to compile, and ASan sees the same faults.
target_compile_options(zt_ggml_objects PRIVATE -fno-sanitize=null,pointer-overflow,object-size)
# Processors without AVX2 are too rare to compile for, and the kernels keep vectors in arrays, which
# those of no fixed size do not allow.
target_compile_definitions(zt_ggml_objects PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
