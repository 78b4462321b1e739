# Linked statically, it saves every run the loading of a library.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# The tables of commands and flags, from which the parser, the help and the manual all come.
add_library(ztconvert_syntax OBJECT syntax.cpp)
target_include_directories(ztconvert_syntax PUBLIC .)
target_compile_definitions(ztconvert_syntax PUBLIC ZT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ztconvert_syntax PUBLIC fmt::fmt)

file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
list(FILTER sources EXCLUDE REGEX "/syntax\\.cpp$")
add_executable(ztconvert ${sources})
target_link_libraries(ztconvert PRIVATE ztconvert_syntax zt::zt zt_kit Boost::program_options
  PkgConfig::utf8proc)
add_dependencies(ztconvert zt_plugins)

add_subdirectory(manual)
