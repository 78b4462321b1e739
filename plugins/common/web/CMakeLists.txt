# The plugins that use it add this folder, so that libcurl is not needed when they are switched off.
pkg_check_modules(curl REQUIRED IMPORTED_TARGET GLOBAL libcurl>=7.70)
add_library(zt_web STATIC client.cpp environment.cpp exchange.cpp hub.cpp ranged_object.cpp
  redirects.cpp response.cpp url.cpp)
target_include_directories(zt_web PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(zt_web PUBLIC zt::sdk PkgConfig::curl PRIVATE absl::strings)
