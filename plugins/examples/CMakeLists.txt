# Builds every example against an installed SDK. Each folder is also a project of its own.
cmake_minimum_required(VERSION 3.20)
project(zt_examples LANGUAGES NONE)

add_subdirectory(nf4)
add_subdirectory(pairs)
add_subdirectory(runs)
add_subdirectory(tray)
