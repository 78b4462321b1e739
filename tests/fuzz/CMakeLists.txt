# The fuzz targets. The suite replays their seeds, and zt_fuzz gives them to libFuzzer.
set(plugins gguf safetensors planes zstd pytorch pytorch_tar npz onnx llama_cpp)
list(APPEND plugins components downloads flax keras nemo zarr groups sparse)
foreach(name IN LISTS plugins ITEMS icechunk)
  if(NOT TARGET zt_${name})
    message(STATUS "Skipping tests/fuzz: the ${name} plugin is switched off")
    return()
  endif()
endforeach()
list(TRANSFORM plugins PREPEND zt_)
list(TRANSFORM plugins REPLACE ".+" "\"$<TARGET_FILE:\\0>\"" OUTPUT_VARIABLE files)
list(JOIN files "," files)

find_package(ZLIB REQUIRED)
file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
add_library(zt_fuzz_targets OBJECT ${targets})
target_include_directories(zt_fuzz_targets PUBLIC ..)
target_link_libraries(zt_fuzz_targets
  PUBLIC doctest::doctest zt_objects zt_icechunk_objects ZLIB::ZLIB)
set_property(SOURCE targets/harness.cpp PROPERTY COMPILE_DEFINITIONS "ZT_FUZZ_PLUGINS=${files}")

zt_add_suite(zt_fuzz_targets zt_icechunk_objects)
add_dependencies(${suite} ${plugins})

# It links only in the fuzz preset. The others declare it so that clang-tidy finds its source.
add_executable(zt_fuzz EXCLUDE_FROM_ALL driver/libfuzzer.cpp ../support/testing.cpp)
target_link_libraries(zt_fuzz PRIVATE zt_objects zt_icechunk_objects zt_fuzz_targets)
target_link_options(zt_fuzz PRIVATE -fsanitize=fuzzer)
add_dependencies(zt_fuzz ${plugins})
