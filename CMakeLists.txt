cmake_minimum_required(VERSION 3.25)
project(ztconvert VERSION 2.0.0 LANGUAGES C CXX
  DESCRIPTION "Converts model checkpoints between formats without losing a bit")

option(ZT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ZT_BUILD_PYTHON "Build the Python package's module, as pyproject.toml does" OFF)
option(ZT_PRECOMPILE_STD "Precompile the standard library's headers; for clang only" OFF)
option(ZT_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the shape of an installed one, so that the library finds its plugins in both.
set(ZT_PLUGIN_SUBDIR ztconvert/plugins)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(ZT_PLUGIN_OUTPUT_DIR ${PROJECT_BINARY_DIR}/lib/${ZT_PLUGIN_SUBDIR})

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
  $<$<BOOL:${ZT_WARNINGS_AS_ERRORS}>:-Werror>)
# g++ 12 sees overlapping copies in std::string's operator+ where there are none.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)
# A newer clang finds deprecated calls inside libstdc++ 12's stable_sort.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)

if(ZT_PRECOMPILE_STD)
  include(cmake/PrecompiledHeader.cmake)
endif()

find_package(PkgConfig REQUIRED)
include(GNUInstallDirs)
include(cmake/ZtAddPlugin.cmake)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Distributions differ in whether xxHash was built with its run-time choice of vector kernels.
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
add_library(zt_xxhash INTERFACE)
target_link_libraries(zt_xxhash INTERFACE PkgConfig::xxhash)
include(CheckLibraryExists)
check_library_exists("${xxhash_LINK_LIBRARIES}" XXH3_64bits_update_dispatch "" ZT_XXHASH_DISPATCH)
find_path(ZT_XXHASH_DISPATCH_INCLUDE_DIR xxh_x86dispatch.h HINTS ${xxhash_INCLUDE_DIRS})
if(ZT_XXHASH_DISPATCH AND ZT_XXHASH_DISPATCH_INCLUDE_DIR)
  target_compile_definitions(zt_xxhash INTERFACE ZT_XXHASH_DISPATCH)
endif()

add_subdirectory(framework)
add_subdirectory(plugins)
add_subdirectory(tools)
if(ZT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(ZT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/Install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Package.cmake)
else()
  # A program that builds the library for itself gets the formats too.
  add_dependencies(zt zt_plugins)
endif()
