# zt_registry: the schema's generated code, and registry.inc, which holds every entry in binary form.
find_package(Protobuf REQUIRED)

file(GLOB entries CONFIGURE_DEPENDS */*.textproto)
add_custom_command(OUTPUT profile.pb.cc profile.pb.h
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. profile.proto
  DEPENDS profile.proto VERBATIM)
add_custom_command(OUTPUT registry.inc
  COMMAND ${CMAKE_COMMAND} -DPROTOC=$<TARGET_FILE:protobuf::protoc>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake profile.proto ${entries} VERBATIM)

add_library(zt_registry STATIC profile.pb.cc registry.inc)
target_compile_options(zt_registry PRIVATE -w)
target_include_directories(zt_registry SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(zt_registry PUBLIC protobuf::libprotobuf)
