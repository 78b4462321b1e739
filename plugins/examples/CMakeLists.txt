# Builds every example against an installed SDK. Each folder is also a project of its own.
cmake_minimum_required(VERSION 3.20)
project(zt_examples LANGUAGES NONE)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_subdirectory(acme)
add_subdirectory(nf4)
add_subdirectory(pairs)
add_subdirectory(runs)
add_subdirectory(tray)
