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

# The commands, which the Python package runs too. Whoever links them links Boost.ProgramOptions.
file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(syntax|main)\\.cpp$")
add_library(ztconvert_commands STATIC ${sources})
target_link_libraries(ztconvert_commands PUBLIC ztconvert_syntax zt::zt
  PRIVATE zt_kit Boost::headers PkgConfig::utf8proc)

add_executable(ztconvert main.cpp)
target_link_libraries(ztconvert PRIVATE ztconvert_commands Boost::program_options)
add_dependencies(ztconvert zt_plugins)

add_subdirectory(manual)
