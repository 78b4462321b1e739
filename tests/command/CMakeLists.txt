# These run the built command on the sample model, so they need the plugin that reads it.
if(TARGET zt_gguf)
  zt_add_suite(ztconvert_syntax)
  target_compile_definitions(${suite} PRIVATE
    ZT_BUILD_DIR="${PROJECT_BINARY_DIR}" ZT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_dependencies(${suite} ztconvert ztconvert_manual zt_sample_gguf zt_plugins)
endif()
