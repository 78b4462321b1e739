# Each folder KIND/NAME is one plugin, which ZT_PLUGIN_<NAME>=OFF leaves out.

add_custom_target(zt_plugins ALL)

# zt_bundled_plugin(NAME [LIBRARY...]) builds NAME.so from the sources of the calling folder. They
# are also the object library zt_NAME_objects, for the plugin's tests.
function(zt_bundled_plugin name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(zt_${name}_objects OBJECT ${sources})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH kind_folder)
  target_include_directories(zt_${name}_objects PUBLIC ${PROJECT_SOURCE_DIR}/plugins ${kind_folder})
  target_link_libraries(zt_${name}_objects PUBLIC zt::sdk ${ARGN})

  zt_add_plugin(zt_${name})
  target_link_libraries(zt_${name} PRIVATE zt_${name}_objects)
  set_target_properties(zt_${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${ZT_PLUGIN_OUTPUT_DIR})
  add_dependencies(zt_plugins zt_${name} zt_${name}_summary)
  zt_install_plugin(zt_${name})
endfunction()

add_compile_definitions(ZT_VERSION="${PROJECT_VERSION}")

# Shared, since Debian's static Abseil is not position-independent.
find_package(absl CONFIG REQUIRED)

add_subdirectory(common)
foreach(kind formats stores profiles runtimes transforms)
  file(GLOB lists CONFIGURE_DEPENDS ${kind}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    string(TOUPPER ${name} upper)
    option(ZT_PLUGIN_${upper} "Build the ${name} plugin" ON)
    if(ZT_PLUGIN_${upper})
      add_subdirectory(${folder})
    endif()
  endforeach()
endforeach()
