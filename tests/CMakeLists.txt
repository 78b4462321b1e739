# A doctest suite for each folder that mirrors the tree: framework/<room>, plugins/<name>, and so on.
find_package(doctest REQUIRED)

# Tests are many and short, so they are compiled for a quick build.
add_compile_options(-O0)
# doctest names its cases with __COUNTER__, which newer versions of clang call an extension.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-unknown-warning-option>
  $<$<CXX_COMPILER_ID:Clang>:-Wno-c2y-extensions>)
add_compile_definitions(DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(zt_test_support OBJECT ${support})
target_include_directories(zt_test_support PUBLIC .)
target_link_libraries(zt_test_support PUBLIC doctest::doctest zt_objects)

# The suites hold the library's code, so they look for plugins beside themselves.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/ztconvert ${CMAKE_CURRENT_BINARY_DIR}/ztconvert SYMBOLIC)

# zt_add_suite([LIBRARY...]) makes the calling folder's sources a suite: tests/plugins/gguf gives
# test_plugins_gguf. It sets `suite` to that name.
function(zt_add_suite)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" name "test_${folder}")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE zt_test_support zt_objects ${ARGN})
  add_test(NAME ${folder} COMMAND ${name})
  set_tests_properties(${folder} PROPERTIES TIMEOUT 600)
  set(suite ${name} PARENT_SCOPE)
endfunction()

file(GLOB lists RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  */CMakeLists.txt framework/*/CMakeLists.txt plugins/*/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  if(folder MATCHES "^plugins/" AND NOT TARGET zt_${name})
    message(STATUS "Skipping tests/${folder}: its plugin is switched off")
  else()
    add_subdirectory(${folder})
  endif()
endforeach()
