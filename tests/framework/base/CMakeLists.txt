zt_add_suite()
set_property(SOURCE independence_test.cpp
  PROPERTY COMPILE_DEFINITIONS ZT_LIBRARY_DIR="${PROJECT_SOURCE_DIR}/framework/src")
