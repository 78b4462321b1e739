# Zarr's array metadata and codecs, and reading an array out of its chunks. The plugins that use it
# add this folder.
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(blosc REQUIRED IMPORTED_TARGET blosc)
zt_common_library(zarr
  array_reader.cpp blob.cpp byte_codecs.cpp chunk_decoder.cpp data_type.cpp metadata.cpp)
target_link_libraries(zt_common_zarr
  PUBLIC zt_common_chunk_grid PRIVATE PkgConfig::zstd PkgConfig::blosc ZLIB::ZLIB absl::strings)
