# A program that uses the library in one of three ways. ../run builds it.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WAY STREQUAL find_package)
  find_package(zt 1.0 REQUIRED)
elseif(WAY STREQUAL FetchContent)
  include(FetchContent)
  FetchContent_Declare(zt GIT_REPOSITORY ${ZT_URL} GIT_TAG ${ZT_COMMIT})
  FetchContent_MakeAvailable(zt)
elseif(WAY STREQUAL add_subdirectory)
  # The folders that FetchContent used, so that the library is compiled once for both.
  add_subdirectory(${PROJECT_BINARY_DIR}/_deps/zt-src _deps/zt-build EXCLUDE_FROM_ALL)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE zt::zt)
