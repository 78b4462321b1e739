find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_path(ZT_RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(uriparser REQUIRED IMPORTED_TARGET liburiparser)

# All that a plugin may see: a tree with abi/ and sdk/, and none of the library's headers.
set(sdk_include ${PROJECT_BINARY_DIR}/sdk-include)
file(MAKE_DIRECTORY ${sdk_include}/zt)
foreach(folder abi sdk)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/include/zt/${folder} ${sdk_include}/zt/${folder}
    SYMBOLIC)
endforeach()
add_library(zt_sdk INTERFACE)
add_library(zt::sdk ALIAS zt_sdk)
target_include_directories(zt_sdk INTERFACE $<BUILD_INTERFACE:${sdk_include}>)
# A plugin in C may be built in a folder that has no C++ compiler.
target_compile_features(zt_sdk INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
set_target_properties(zt_sdk PROPERTIES
  ZT_PLUGIN_INSTALL_DIR ${CMAKE_INSTALL_LIBDIR}/${ZT_PLUGIN_SUBDIR})

# The library's code with its inner headers, which the tests link as well.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(zt_objects OBJECT ${sources})
target_include_directories(zt_objects PUBLIC include src)
target_include_directories(zt_objects SYSTEM PRIVATE ${ZT_RAPIDJSON_INCLUDE_DIR})
target_link_libraries(zt_objects PUBLIC
  Threads::Threads fmt::fmt OpenSSL::Crypto zt_xxhash PkgConfig::utf8proc PkgConfig::uriparser ${CMAKE_DL_LIBS})

# Boost.Regex is header-only from 1.76. Before that, its static library is not position-independent.
target_link_libraries(zt_objects PRIVATE Boost::headers)
if(Boost_VERSION VERSION_LESS 1.76)
  set(Boost_USE_STATIC_LIBS OFF)
  find_package(Boost CONFIG REQUIRED COMPONENTS regex)
  target_link_libraries(zt_objects PUBLIC Boost::regex)
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/vocab-registry ${PROJECT_BINARY_DIR}/vocab-registry)
target_link_libraries(zt_objects PRIVATE zt_registry)
# Highway's headers alone: see float_kernels.cpp.
find_path(ZT_HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
target_include_directories(zt_objects SYSTEM PRIVATE ${ZT_HIGHWAY_INCLUDE_DIR})
# Unoptimized, this is too slow even for tests.
set_source_files_properties(src/compute/float_kernels.cpp PROPERTIES COMPILE_OPTIONS -O2)

add_library(zt SHARED)
add_library(zt::zt ALIAS zt)
target_link_libraries(zt PRIVATE $<BUILD_INTERFACE:zt_objects>)
target_include_directories(zt PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(zt PUBLIC cxx_std_20)
# Calls within the library then need no look-up when it loads.
target_link_options(zt PRIVATE LINKER:-Bsymbolic-functions)
# The C++ API keeps source compatibility: its structs may grow in a minor release.
set_target_properties(zt PROPERTIES VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
