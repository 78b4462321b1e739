# The package's extension module. pyproject.toml builds it, and installs the whole tree beside it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
# The static library is not position-independent.
set(Boost_USE_STATIC_LIBS OFF)
find_package(Boost CONFIG REQUIRED COMPONENTS program_options)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")  # nanobind's own sources are not ours to judge
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
get_directory_property(warnings DIRECTORY .. COMPILE_OPTIONS)
target_compile_options(_native PRIVATE ${warnings})
target_link_libraries(_native PRIVATE ztconvert_commands ztconvert_syntax Boost::program_options)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
install(TARGETS _native LIBRARY DESTINATION .)

# A wheel holds no links, so the library has one name.
set_property(TARGET zt PROPERTY VERSION)
set_property(TARGET zt PROPERTY SOVERSION)
