cmake_minimum_required(VERSION 3.20)
project(tray LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(zt REQUIRED)

zt_add_plugin(tray tray.c)
zt_install_plugin(tray)
