find_package(Protobuf REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zt_runtime_tokenizers STATIC EXCLUDE_FROM_ALL ${sources})
target_include_directories(zt_runtime_tokenizers PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
target_include_directories(zt_runtime_tokenizers SYSTEM PRIVATE ${ZT_RAPIDJSON_INCLUDE_DIR})
target_link_libraries(zt_runtime_tokenizers PUBLIC zt::sdk
  PRIVATE absl::flat_hash_set absl::strings PkgConfig::utf8proc protobuf::libprotobuf)
