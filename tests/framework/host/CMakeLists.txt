add_subdirectory(plugins)

zt_add_suite(zt_test_plugins)
if(TARGET zt_gguf)
  add_dependencies(${suite} zt_gguf)
  target_compile_definitions(${suite} PRIVATE ZT_TEST_WITH_GGUF)
endif()
