cmake_minimum_required(VERSION 3.20)
project(nf4 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(zt REQUIRED)

zt_add_plugin(nf4 nf4.cpp)
zt_install_plugin(nf4)
