cmake_minimum_required(VERSION 3.20)
project(nf4 LANGUAGES CXX)

find_package(zt REQUIRED)

zt_add_plugin(nf4 nf4.cpp)
zt_install_plugin(nf4)
