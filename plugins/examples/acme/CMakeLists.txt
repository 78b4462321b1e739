cmake_minimum_required(VERSION 3.20)
project(acme LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(zt REQUIRED)

zt_add_plugin(acme format.cpp runtime.cpp w4.cpp)
zt_install_plugin(acme)
