# Code that several plugins share. Each links only the libraries that it needs.

# zt_common_library(NAME SOURCE...) makes zt_common_NAME, with its headers as "common/x.hpp".
function(zt_common_library name)
  add_library(zt_common_${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(zt_common_${name} PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
  target_link_libraries(zt_common_${name} PUBLIC zt::sdk)
endfunction()

zt_common_library(shards shards.cpp)

zt_common_library(weight_index weight_index.cpp weight_names.cpp)
target_link_libraries(zt_common_weight_index PUBLIC zt_common_shards)

zt_common_library(gguf_keys gguf_keys.cpp)

zt_common_library(chunk_grid chunk_grid.cpp strided.cpp)

zt_common_library(stored_array read_ahead.cpp slices.cpp stored_array.cpp)
target_link_libraries(zt_common_stored_array PUBLIC zt_common_chunk_grid)

# ISA-L and zlib are needed only if a plugin that links them is switched on.
pkg_check_modules(isal IMPORTED_TARGET libisal)
find_package(ZLIB)
if(isal_FOUND AND ZLIB_FOUND)
  zt_common_library(zip zip.cpp zip_checksum.cpp zip_inflate.cpp zip_writer.cpp)
  target_link_libraries(zt_common_zip
    PUBLIC zt_common_stored_array PRIVATE PkgConfig::isal ZLIB::ZLIB)

  file(GLOB pickle_sources CONFIGURE_DEPENDS pickle/*.cpp)
  zt_common_library(pickle ${pickle_sources})
  target_link_libraries(zt_common_pickle PUBLIC zt_common_zip)
endif()

# So is libarchive.
find_package(LibArchive)
if(LibArchive_FOUND)
  zt_common_library(tar tar.cpp)
  target_link_libraries(zt_common_tar PUBLIC zt_common_stored_array PRIVATE LibArchive::LibArchive)
endif()
