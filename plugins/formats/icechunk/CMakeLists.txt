if(NOT TARGET zt_common_zarr)
  add_subdirectory(../../common/zarr zarr)
endif()
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
find_program(ZT_FLATC flatc REQUIRED)
find_path(ZT_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

# Only the repository file is changed in place, so only it needs the object API.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(schemas ${CMAKE_CURRENT_SOURCE_DIR}/format/schema)
set(headers)
foreach(name common repo_info snapshot manifest transaction_log)
  set(flags --cpp --scoped-enums --reflect-types)
  if(name MATCHES "common|repo_info")
    list(APPEND flags --gen-object-api)
  endif()
  add_custom_command(OUTPUT ${generated}/${name}_generated.h
    COMMAND ${ZT_FLATC} ${flags} -o ${generated} ${schemas}/${name}.fbs
    DEPENDS ${schemas}/${name}.fbs ${schemas}/common.fbs)
  list(APPEND headers ${generated}/${name}_generated.h)
endforeach()

zt_bundled_plugin(icechunk zt_common_zarr PkgConfig::zstd PkgConfig::utf8proc PkgConfig::yaml
  absl::strings)
target_sources(zt_icechunk_objects PRIVATE ${headers})
target_include_directories(zt_icechunk_objects SYSTEM PUBLIC
  ${generated} ${ZT_FLATBUFFERS_INCLUDE_DIR})
# No number is parsed from text, and without that FlatBuffers is headers only.
target_compile_definitions(zt_icechunk_objects PUBLIC FLATBUFFERS_LOCALE_INDEPENDENT=0)
