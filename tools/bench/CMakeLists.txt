# The programs that the benchmark drives. They are not installed.
if(PROJECT_IS_TOP_LEVEL)
  add_executable(zt_bench_load load.cpp)
  target_link_libraries(zt_bench_load PRIVATE zt::zt)
endif()
