# The layouts that `lift` gives, for the plugins that make, read or repack them. The first of those
# adds this folder.
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET GLOBAL libhwy)
add_library(zt_common_scaled STATIC ../swapped_reader.cpp
  format.cpp kernels.cpp rows.cpp tensors.cpp transposer.cpp)
target_include_directories(zt_common_scaled
  PUBLIC ${PROJECT_SOURCE_DIR}/plugins PRIVATE ${hwy_INCLUDE_DIRS})
target_link_libraries(zt_common_scaled PUBLIC zt::sdk)

# A fused multiply-add would change the libraries' bits. Unoptimized, Highway is too slow even for
# tests, and these three checks of UBSan's make it slow to compile.
target_compile_options(zt_common_scaled PRIVATE -ffp-contract=off)
set_source_files_properties(kernels.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-sanitize=null,pointer-overflow,object-size")
