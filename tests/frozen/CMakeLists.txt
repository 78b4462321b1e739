# What users may have built or stored with a release. Nothing in v1/ is ever edited: a change that
# fails here breaks them.
if(TARGET zt_gguf AND TARGET zt_safetensors AND TARGET zt_icechunk)
  add_library(frozen_v1 MODULE v1/plugin.c)
  target_include_directories(frozen_v1 PRIVATE v1/include)
  target_link_options(frozen_v1 PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/plugin.map")
  set_target_properties(frozen_v1 PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  add_executable(frozen_v1_program v1/program.cpp)
  target_link_libraries(frozen_v1_program PRIVATE zt::zt)

  zt_add_suite()
  target_sources(${suite} PRIVATE ../command/process.cpp)
  target_compile_definitions(${suite} PRIVATE
    ZT_BUILD_DIR="${PROJECT_BINARY_DIR}" ZT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_dependencies(${suite} ztconvert frozen_v1 frozen_v1_program)
endif()
