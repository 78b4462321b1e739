zt_add_suite()
if(TARGET zt_zstd)
  add_dependencies(${suite} zt_zstd)
endif()
