# The tests of a profile, which the suites run too. Whoever links it links zt_objects.
file(GLOB sources CONFIGURE_DEPENDS tool/self_test/*.cpp)
add_library(zt_self_test OBJECT ${sources})
target_include_directories(zt_self_test PUBLIC ..)
find_package(absl CONFIG REQUIRED)
target_link_libraries(zt_self_test PRIVATE zt_registry zt_objects PUBLIC absl::strings)

# The program that runs a vendor's code: it writes summaries, and is the child of `plugins check`.
file(GLOB sources CONFIGURE_DEPENDS tool/*.cpp)
add_executable(zt_plugin_tool ${sources})
add_executable(zt::plugin_tool ALIAS zt_plugin_tool)
target_link_libraries(zt_plugin_tool PRIVATE zt_self_test zt_registry zt_objects)
set_target_properties(zt_plugin_tool PROPERTIES
  OUTPUT_NAME plugin-tool RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ztconvert)

# The files of `plugins new`, as the rows of a table.
file(GLOB templates CONFIGURE_DEPENDS template/*.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(rows "")
foreach(template IN LISTS templates)
  cmake_path(GET template STEM LAST_ONLY name)
  file(READ ${template} text)
  string(APPEND rows "Template{\"${name}\", R\"template(${text})template\"},\n")
endforeach()
file(CONFIGURE OUTPUT templates.inc CONTENT "@rows@" @ONLY)

# What the command calls. Whoever links it links the library too, in either of its forms.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zt_kit STATIC ${sources})
target_include_directories(zt_kit PUBLIC ..
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/framework/include)
target_link_libraries(zt_kit PRIVATE ${CMAKE_DL_LIBS})
