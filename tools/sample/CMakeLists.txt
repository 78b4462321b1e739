# sample.gguf, at the top of the build tree: something to convert with nothing downloaded.
add_executable(zt_make_sample make_sample.cpp)
set_target_properties(zt_make_sample PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(sample ${PROJECT_BINARY_DIR}/sample.gguf)
add_custom_command(OUTPUT ${sample} COMMAND zt_make_sample ${sample} DEPENDS zt_make_sample VERBATIM)
add_custom_target(zt_sample_gguf ALL DEPENDS ${sample})
