# Parsing the standard library is half of an unoptimized build's time, and of clang-tidy's. One header
# serves every target, which target_precompile_headers() cannot do: their definitions and levels of
# optimization differ. The release preset does without, so a missing include is still found.
set(header ${PROJECT_BINARY_DIR}/standard-${CMAKE_CXX_COMPILER_VERSION}.hpp)
set(names algorithm array atomic bit charconv chrono cmath condition_variable cstring deque filesystem
  fstream functional map memory mutex numeric optional random ranges set span sstream string thread
  unordered_map unordered_set variant vector)
list(TRANSFORM names REPLACE ".+" "#include <\\0>\n")
# Every object depends on it, so it is made again only for other flags or names.
string(SHA1 recipe "${CMAKE_CXX_FLAGS};${names}")
if(NOT EXISTS ${header}.pch OR NOT recipe STREQUAL ZT_PRECOMPILED_RECIPE)
  file(WRITE ${header} ${names})
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND ${CMAKE_CXX_COMPILER} ${flags} -std=c++20 -fPIC -fvisibility=hidden -fvisibility-inlines-hidden
      -fpch-instantiate-templates -Wno-deprecated-declarations -x c++-header ${header} -o ${header}.pch)
  set(ZT_PRECOMPILED_RECIPE ${recipe} CACHE INTERNAL "")
endif()
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include-pch ${header}.pch -Xclang -fno-validate-pch>")
