cmake_minimum_required(VERSION 3.20)
project(tray LANGUAGES C)

find_package(zt REQUIRED)

zt_add_plugin(tray tray.c)
zt_install_plugin(tray)
