# The programs: the command, the vendor kit that it calls, the sample's maker and the benchmarks'.
file(GLOB lists RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM lists REPLACE "/CMakeLists.txt" "")
foreach(folder IN LISTS lists)
  add_subdirectory(${folder})
endforeach()
