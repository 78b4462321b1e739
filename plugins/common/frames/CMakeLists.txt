# The plugins that use it add this folder, so that zstd is not needed when they are switched off.
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
add_library(zt_frames STATIC frames.cpp zstd_frame.cpp)
target_include_directories(zt_frames PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(zt_frames PUBLIC zt::sdk PkgConfig::zstd)
